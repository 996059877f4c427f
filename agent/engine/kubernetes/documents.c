#include "engine/kubernetes/documents.h"

#include <inttypes.h>

#include "engine/kubernetes/tools.h"

#define API_VERSION "kubeadm.k8s.io/v1beta4"
#define CONTROL_PLANE_TAINT "node-role.kubernetes.io/control-plane:NoSchedule"

static const struct {
    const char *kinds, *path, *advice;
} owned[] = {
    { "ClusterConfiguration", "etcd", "muster runs etcd, so use [Etcd]" },
    { "ClusterConfiguration", "controlPlaneEndpoint", "use Endpoint=" },
    { "ClusterConfiguration", "networking podSubnet", "use PodNetwork=" },
    { "ClusterConfiguration", "networking serviceSubnet", "use ServiceNetwork=" },
    { "ClusterConfiguration", "certificateValidityPeriod", "use CertificateLifetime= in [Cluster]" },
    { "ClusterConfiguration", "kubernetesVersion", "it is that of the installed kubeadm" },
    { "ClusterConfiguration", "certificatesDir", "it is " KUBERNETES_PKI },
    { "InitConfiguration", "localAPIEndpoint", "use Address= in [Node]" },
    { "InitConfiguration", "bootstrapTokens", "workers get their token from the store" },
    { "JoinConfiguration", "discovery", "workers find the cluster through the store" },
    { "JoinConfiguration", "controlPlane", "use Role=control-plane" },
    { "InitConfiguration JoinConfiguration", "nodeRegistration name", "use Id= in [Node]" },
    { "InitConfiguration JoinConfiguration", "nodeRegistration taints", "use Taint=" },
    { "InitConfiguration JoinConfiguration", "patches", "use PatchDirectory=" },
};

json_object *documents_find(json_object *documents, const char *kind) {
    JSON_FOR_EACH (document, documents)
        if (str_eq(json_get_string(document, "kind"), kind))
            return document;
    return NULL;
}

static int check_document(json_object *documents, json_object *document, Error *err) {
    const char *kind = json_get_string(document, "kind") ?: "";
    bool is_kubeadms = STR_IN(kind, "ClusterConfiguration", "InitConfiguration", "JoinConfiguration");

    if (!is_kubeadms && !STR_IN(kind, "KubeletConfiguration", "KubeProxyConfiguration"))
        return error_set(err, -EINVAL,
                         "kubeadm takes no %.80s; an object for the cluster goes in Manifests=", kind);
    if (documents_find(documents, kind) != document)
        return error_set(err, -EINVAL, "it holds more than one %s", kind);
    if (is_kubeadms && !str_eq(json_get_string(document, "apiVersion"), API_VERSION))
        return error_set(err, -EINVAL, "its %s is not of " API_VERSION "; run: kubeadm config migrate", kind);

    for (size_t i = 0; i < ELEMENTS(owned); i++)
        if (strstr(owned[i].kinds, kind) && json_get_at(document, owned[i].path)) {
            auto_strlist StrList keys = { 0 };
            strlist_split(&keys, owned[i].path, " ");
            auto_free char *name = strlist_join(&keys, ".");
            return error_set(err, -EINVAL, "remove %s from its %s, since muster sets that: %s", name, kind,
                             owned[i].advice);
        }
    return 0;
}

int documents_read(const Kubernetes *k, json_object **ret, Error *err) {
    const char *path = k->config->kubeadm_config;

    *ret = json_new_array();
    int r = path ? kubectl_read_yaml(k, path, *ret, err) : 0;
    JSON_FOR_EACH (document, *ret)
        r = r < 0 ? r : check_document(*ret, document, err);
    return r < 0 ? error_permanent(err, r, "KubeadmConfig=%s: %s", path, err->text) : 0;
}

/* A copy of the user's, or a new one. */
static json_object *add_document(json_object *documents, json_object *of_user, const char *kind) {
    json_object *given = documents_find(of_user, kind);
    json_object *document = json_append(documents, given ? json_copy(given) : json_new_object());

    json_set_string(document, "apiVersion", API_VERSION);
    json_set_string(document, "kind", kind);
    return document;
}

static json_object *list_at(json_object *document, const char *path) {
    if (!json_object_is_type(json_get_at(document, path), json_type_array))
        json_set_at(document, path, json_new_array());
    return json_get_at(document, path);
}

static void extend_at(json_object *document, const char *path, const StrList *texts) {
    FOR_EACH (text, texts)
        json_append_string(list_at(document, path), *text);
}

static void join_at(json_object *document, const char *path, const StrList *texts) {
    auto_free char *joined = strlist_join(texts, ",");

    if (texts->count > 0)
        json_set_text_at(document, path, joined);
}

/* Ahead of the user's, so that theirs wins. */
static void add_kubelet_flag(json_object *flags, const char *name, const StrList *values) {
    json_object *flag = values->count > 0 ? json_append(flags, json_new_object()) : NULL;

    if (flag) {
        json_set_string(flag, "name", name);
        join_at(flag, "value", values);
    }
}

/* The kubelet registers with its taints, so no pod slips in first, and none that an operator lifts comes
 * back.
 */
static void describe_node(const Kubernetes *k, json_object *document) {
    const StrList *taints = &k->config->taints, *usual = STRLIST(CONTROL_PLANE_TAINT);
    json_object *flags = json_new_array();

    add_kubelet_flag(flags, "node-ip", STRLIST(k->etcd.base.self.address));
    add_kubelet_flag(flags, "node-labels", &k->config->labels);
    if (!strlist_has(taints, "none"))
        add_kubelet_flag(flags, "register-with-taints",
                         taints->count == 0 && k->is_control_plane ? usual : taints);
    JSON_FOR_EACH (flag, json_get_at(document, "nodeRegistration kubeletExtraArgs"))
        json_append(flags, json_copy(flag));
    json_set_at(document, "nodeRegistration kubeletExtraArgs", flags);
    json_set_text_at(document, "nodeRegistration name", k->name);
    json_set_text_at(document, "patches directory", KUBERNETES_PATCHES);
    extend_at(document, "nodeRegistration ignorePreflightErrors", &k->config->ignore_checks);
}

static void describe_cluster(const Kubernetes *k, json_object *document) {
    const Config *config = k->etcd.base.config;
    auto_free char *version =
        str_printf("v%u.%u.%u", k->installed.major, k->installed.minor, k->installed.patch);
    auto_free char *lifetime = str_printf("%" PRIu64 "s", config->cluster.certificate_lifetime / SECOND);
    auto_free char *etcd = etcd_url(&k->etcd, KUBERNETES_LOCAL_ADDRESS, k->etcd_config.client_port);
    Endpoint endpoint;

    json_set_string(document, "kubernetesVersion", version);
    json_set_string(document, "controlPlaneEndpoint", KUBERNETES_LOCAL_ENDPOINT);
    json_set_string(document, "certificateValidityPeriod", lifetime);
    if (!json_get_at(document, "clusterName"))
        json_set_string(document, "clusterName", config->cluster.name);
    if (!json_get_at(document, "encryptionAlgorithm"))
        json_set_string(document, "encryptionAlgorithm", "ECDSA-P256");
    join_at(document, "networking podSubnet", &k->config->pod_network);
    join_at(document, "networking serviceSubnet", &k->config->service_network);
    extend_at(document, "apiServer certSANs", &k->config->server_names);
    if (kubernetes_parse_endpoint(k->config->endpoint, &endpoint))
        extend_at(document, "apiServer certSANs", STRLIST(endpoint.address));

    extend_at(document, "etcd external endpoints", STRLIST(etcd));
    if (!k->etcd.tls)
        return;
    json_set_text_at(document, "etcd external caFile", KUBERNETES_ETCD_PKI "/ca.crt");
    json_set_text_at(document, "etcd external certFile",
                     KUBERNETES_ETCD_PKI "/" KUBERNETES_ETCD_CLIENT ".crt");
    json_set_text_at(document, "etcd external keyFile",
                     KUBERNETES_ETCD_PKI "/" KUBERNETES_ETCD_CLIENT ".key");
}

json_object *documents_for_control_plane(const Kubernetes *k, json_object *of_user) {
    json_object *documents = json_new_array();
    const StrList *passed_on = STRLIST("KubeletConfiguration", "KubeProxyConfiguration");
    json_object *init = add_document(documents, of_user, "InitConfiguration");

    describe_node(k, init);
    json_set_text_at(init, "localAPIEndpoint advertiseAddress", k->etcd.base.self.address);

    /* kubeadm insists on making a token. Its phase is wanted for the roles alone. */
    json_set_string(json_append(list_at(init, "bootstrapTokens"), json_new_object()), "ttl", "1s");
    describe_cluster(k, add_document(documents, of_user, "ClusterConfiguration"));
    FOR_EACH (kind, passed_on)
        if (documents_find(of_user, *kind))
            json_append(documents, json_copy(documents_find(of_user, *kind)));
    return documents;
}

json_object *documents_for_worker(const Kubernetes *k, json_object *of_user, const char *discovery_file,
                                  const char *token) {
    json_object *documents = json_new_array();
    json_object *join = add_document(documents, of_user, "JoinConfiguration");

    describe_node(k, join);
    json_set_text_at(join, "discovery file kubeConfigPath", discovery_file);
    json_set_text_at(join, "discovery tlsBootstrapToken", token);
    if (!json_get_at(join, "timeouts discovery"))
        json_set_text_at(join, "timeouts discovery", "1m");
    return documents;
}

char *documents_skip_option(json_object *documents, const char *kind, const char *phases) {
    auto_buffer Buffer option = { 0 };

    buffer_printf(&option, "--skip-phases=%s", phases);
    JSON_FOR_EACH (phase, json_get_array(documents_find(documents, kind), "skipPhases"))
        buffer_printf(&option, ",%s", json_as_string(phase) ?: "");
    return buffer_take(&option);
}
