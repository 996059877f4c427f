#include "engine/kubernetes/cluster_wide.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/etcd/api.h"
#include "engine/kubernetes/api.h"
#include "engine/kubernetes/documents.h"
#include "engine/kubernetes/keys.h"
#include "engine/kubernetes/tools.h"
#include "engine/secrets.h"

#define RECORD_KEY "/muster/kubernetes"
#define IN_SYSTEM "/api/v1/namespaces/kube-system"

#define OTHER_THAN_CLUSTER_WIDE_PHASES                                                                       \
    "preflight,certs,kubeconfig,etcd,control-plane,kubelet-start,wait-control-plane,upload-certs,"           \
    "mark-control-plane,kubelet-finalize,show-join-command"

int cluster_record_read(Kubernetes *k, const Endpoint *voter, Error *err) {
    auto_free char *text = NULL;

    json_object_put(TAKE(k->record));
    int r = etcd_read_key(&k->etcd, voter, RECORD_KEY, &text, &k->record_revision, err);
    if (r < 0 || !text)
        return r;
    r = json_parse(text, strlen(text), &k->record, err);
    return r < 0 ? error_wrap(err, r, "etcd's key " RECORD_KEY)
                 : json_check_format(k->record, 1, "etcd's key " RECORD_KEY, err);
}

static json_object *new_record(const Kubernetes *k) {
    auto_free char *version =
        str_printf("%u.%u.%u", k->installed.major, k->installed.minor, k->installed.patch);
    json_object *record = json_new_object();

    json_set_u64(record, "format", 1);
    json_set_string(record, "version", version);
    return record;
}

int cluster_record_create(Kubernetes *k, Error *err) {
    auto_json json_object *record = new_record(k);

    return etcd_swap_key(&k->etcd, RECORD_KEY, json_text(record), 0, err);
}

Version cluster_record_version(const Kubernetes *k) {
    return version_parse(json_get_string(k->record, "version"));
}

static bool agrees(const Kubernetes *k, const char *key) {
    return str_eq(json_get_string(k->record, key), json_get_string(k->setup, key));
}

bool cluster_record_is_outdated(const Kubernetes *k, const Roster *roster) {
    size_t alike = 0;

    if (!roster || agrees(k, "settings"))
        return false;
    FOR_EACH (node, &k->nodes)
        alike += roster_find_node(roster, node->owner) &&
                 str_eq(node->settings, json_get_string(k->setup, "settings"));
    return alike == roster->voters.count;
}

/* kubeadm would write these components' configuration anew. So it is given what the cluster has, with the
 * operator's edits, unless KubeadmConfig= has changed and says otherwise. 0 if the component has none. */
static int keep_configuration(Kubernetes *k, const char *kind, const char *path, const char *key,
                              json_object *documents, Error *err) {
    auto_json json_object *map = NULL;
    size_t place = 0;

    int r = kubernetes_call(k, "GET", path, NULL, &map, err);
    const char *live = json_get_string(json_get_object(map, "data"), key);
    if (r < 0 || !live)
        return r == -ENOENT ? 0 : r;

    json_object *given = documents_find(documents, kind);
    while (place < json_count(documents) && json_object_array_get_idx(documents, place) != given)
        place++;
    if ((!given || agrees(k, "users_documents")) &&
        json_object_array_put_idx(documents, place, must(json_object_new_string(live))) < 0)
        abort();
    return 1;
}

/* An add-on that the operator has deleted stays deleted, and the others are touched only for a reason. */
static int respect_operator(Kubernetes *k, json_object *documents, Buffer *skipped, Error *err) {
    Version before = cluster_record_version(k);
    bool has_news = memcmp(&before, &k->installed, sizeof(before)) != 0 || !agrees(k, "users_documents");

    int proxy = keep_configuration(k, "KubeProxyConfiguration", IN_SYSTEM "/configmaps/kube-proxy",
                                   "config.conf", documents, err);
    int r = proxy < 0 ? proxy
                      : keep_configuration(k, "KubeletConfiguration", IN_SYSTEM "/configmaps/kubelet-config",
                                           "kubelet", documents, err);
    if (r < 0)
        return r;

    const struct {
        const char *phase, *path;
    } addons[] = {
        { "addon/kube-proxy", "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy" },
        { "addon/coredns", "/apis/apps/v1/namespaces/kube-system/deployments/coredns" },
    };
    for (size_t i = 0; i < ELEMENTS(addons); i++) {
        r = has_news ? kubernetes_call(k, "GET", addons[i].path, NULL, NULL, err) : -ENOENT;
        if (r == -ENOENT)
            buffer_printf(skipped, ",%s", addons[i].phase);
        else if (r < 0)
            return r;
    }
    return 0;
}

static bool has_text(json_object *array, const char *text) {
    JSON_FOR_EACH (item, array)
        if (str_eq(json_as_string(item), text))
            return true;
    return false;
}

static int apply_manifests(Kubernetes *k, json_object *record, Error *err) {
    json_object *before = json_get_array(k->record, "manifests");
    json_object *applied = json_set(record, "manifests", before ? json_copy(before) : json_new_array());

    JSON_FOR_EACH (source, json_get_array(k->setup, "manifests")) {
        if (has_text(applied, json_as_string(source)))
            continue;

        int r = kubectl_apply(k, json_as_string(source), err);
        if (r < 0)
            return error_wrap(err, r, "Manifests=%s", json_as_string(source));
        log_info("applied %s", json_as_string(source));
        json_append_string(applied, json_as_string(source));
    }
    return 0;
}

int cluster_wide_apply(Kubernetes *k, Error *err) {
    auto_json json_object *documents = json_copy(json_get_array(k->setup, "documents"));
    auto_json json_object *record = new_record(k);
    auto_buffer Buffer skipped = { 0 };
    bool is_first = !json_get_string(k->record, "settings");

    buffer_add_text(&skipped, OTHER_THAN_CLUSTER_WIDE_PHASES);
    int r = is_first ? 0 : respect_operator(k, documents, &skipped, err);
    auto_free char *skip = documents_skip_option(documents, "InitConfiguration", buffer_text(&skipped));
    if (r >= 0)
        r = kubeadm_run(k, STRLIST("init", skip, "--skip-token-print"), documents, err)
                ?: cluster_wide_ensure_tokens(k, err) ?: apply_manifests(k, record, err);
    if (r < 0)
        return r;

    /* An older control plane may have founded the cluster, and still be in it. */
    if (is_first)
        json_set_string(record, "version", json_get_string(k->record, "version"));
    json_set_string(record, "settings", json_get_string(k->setup, "settings"));
    json_set_string(record, "users_documents", json_get_string(k->setup, "users_documents"));
    return etcd_swap_key(&k->etcd, RECORD_KEY, json_text(record), k->record_revision, err);
}

static int ensure_token(Kubernetes *k, Token token, Error *err) {
    auto_free char *name = str_printf("bootstrap-token-%s", token.id);
    auto_json json_object *secret = json_new_object();
    json_object *data = json_set(secret, "stringData", json_new_object());

    json_set_text_at(secret, "metadata name", name);
    json_set_string(secret, "type", "bootstrap.kubernetes.io/token");
    json_set_string(data, "description", "made by muster, for workers");
    json_set_string(data, "token-id", token.id);
    json_set_string(data, "token-secret", token.secret);
    json_set_string(data, "expiration", date_text(token.expires, DATE_RFC3339).text);
    json_set_string(data, "usage-bootstrap-authentication", "true");
    json_set_string(data, "auth-extra-groups", "system:bootstrappers:kubeadm:default-node-token");

    int r = kubernetes_call(k, "POST", IN_SYSTEM "/secrets", secret, NULL, err);
    return r < 0 && r != -EEXIST ? error_wrap(err, r, "cannot create the workers' token") : 0;
}

int cluster_wide_ensure_tokens(Kubernetes *k, Error *err) {
    auto_json json_object *secrets = NULL;
    time_t now = time(NULL);

    return engine_secrets_read(&k->etcd.base, &kubernetes_secrets_kind, &secrets, err)
               ?: ensure_token(k, kubernetes_token(secrets, now), err)
               ?: ensure_token(k, kubernetes_token(secrets, now + TOKEN_PERIOD), err);
}
