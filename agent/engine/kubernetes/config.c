#include "engine/kubernetes/config.h"

#include "engine/etcd/service.h"
#include "engine/peers.h"
#include "node/address.h"

/* Not under /var/lib/etcd, which `kubeadm reset` empties even when the etcd there is not kubeadm's. */
#define DEFAULT_DATA_DIRECTORY "/var/lib/muster-etcd/data"

#define LABEL_CHARACTERS LETTERS DIGITS "-_./="

static const Key keys[] = {
    KEY(KubernetesConfig, "Endpoint", KEY_TEXT, endpoint),
    KEY(KubernetesConfig, "PodNetwork", KEY_LIST, pod_network),
    KEY(KubernetesConfig, "ServiceNetwork", KEY_LIST, service_network),
    KEY(KubernetesConfig, "ServerNames", KEY_LIST, server_names),
    KEY(KubernetesConfig, "Label", KEY_LIST, labels),
    KEY(KubernetesConfig, "Taint", KEY_LIST, taints, .choices = "none"),
    KEY(KubernetesConfig, "Manifests", KEY_LIST, manifests),
    KEY(KubernetesConfig, "KubeadmConfig", KEY_PATH, kubeadm_config),
    KEY(KubernetesConfig, "PatchDirectory", KEY_PATH, patch_directory),
    KEY(KubernetesConfig, "IgnoreChecks", KEY_LIST, ignore_checks),
    KEY(KubernetesConfig, "DrainDeadline", KEY_DURATION, drain_deadline, .fallback = "5min", WAIT_RANGE),
    { 0 },
};

const KeyTable kubernetes_keys = { "Kubernetes", keys, sizeof(KubernetesConfig) };

const char *kubernetes_data_directory(const Config *config) {
    const EtcdConfig *etcd = etcd_config(config);

    return section_has(etcd->source, "DataDirectory") ? etcd->data_directory : DEFAULT_DATA_DIRECTORY;
}

bool kubernetes_parse_endpoint(const char *text, Endpoint *ret) {
    *ret = (Endpoint){ .peer_port = KUBERNETES_PORT };
    return text && peer_parse(str_after(text, "https://") ?: text, ret) &&
           certificate_name_is_valid(ret->address) && ret->address[0] != '*';
}

static bool is_network(const char *text) {
    return strchr(text, '/') && address_check_setting(text, &(Error){ 0 }) >= 0;
}

static bool is_label(const char *text) {
    return str_only(text, LABEL_CHARACTERS) && text[0] != '=' && strchr(text, '=') &&
           strchr(text, '=') == strrchr(text, '=');
}

/* A kubelet that is given one of the others does not start. */
static bool is_for_kubelets(const char *label) {
    auto_free char *domain = str_printf(".%.*s", (int) strcspn(label, "/="), label);

    return label[strlen(domain) - 1] != '/' ||
           !(str_ends_with(domain, ".kubernetes.io") || str_ends_with(domain, ".k8s.io")) ||
           str_ends_with(domain, ".node.kubernetes.io") || str_ends_with(domain, ".kubelet.kubernetes.io") ||
           str_after(label, "topology.kubernetes.io/zone=") ||
           str_after(label, "topology.kubernetes.io/region=");
}

static bool is_taint(const char *text) {
    const char *effect = strchr(text, ':');

    return str_eq(text, "none") || (str_only(text, LABEL_CHARACTERS ":") && !strchr("=:", text[0]) &&
                                    STR_IN(effect, ":NoSchedule", ":PreferNoSchedule", ":NoExecute"));
}

/* It becomes an argument of kubectl, where all can read a password. */
static bool is_manifest(const char *text) {
    return text[0] == '/' || (str_after(text, "https://") && !strchr(text, '@') && !strchr(text, '?'));
}

static int check_lists(const KubernetesConfig *config, Error *err) {
    const struct {
        const char *key;
        const StrList *values;
        bool (*is_valid)(const char *text);
        const char *expected;
    } rules[] = {
        { "PodNetwork", &config->pod_network, is_network, "expected a network such as 10.244.0.0/16" },
        { "ServiceNetwork", &config->service_network, is_network, "expected a network such as 10.96.0.0/12" },
        { "ServerNames", &config->server_names, certificate_name_is_valid,
          "expected an IP address or a host name, with no port or scheme" },
        { "Label", &config->labels, is_label, "expected KEY=VALUE, as in Label=example.com/pool=batch" },
        { "Label", &config->labels, is_for_kubelets,
          "Kubernetes does not let a node give itself this label; use another prefix, or kubectl label" },
        { "Taint", &config->taints, is_taint,
          "expected KEY=VALUE:EFFECT, with the effect NoSchedule, PreferNoSchedule or NoExecute; or none" },
        { "Manifests", &config->manifests, is_manifest,
          "expected an absolute path, or an https URL without a password or a query" },
    };

    for (size_t i = 0; i < ELEMENTS(rules); i++)
        FOR_EACH (value, rules[i].values)
            if (!rules[i].is_valid(*value))
                return section_error(config->source, rules[i].key, err, "%s=%.80s: %s", rules[i].key,
                                     rules[i].is_valid == is_manifest ? "" : *value, rules[i].expected);
    return 0;
}

int kubernetes_check_config(const Config *config, Error *err) {
    const KubernetesConfig *own = kubernetes_config(config);
    const char *directory = kubernetes_data_directory(config);
    const StrList *emptied_by_reset = STRLIST("/var/lib/etcd", "/var/lib/kubelet", "/etc/kubernetes");
    Endpoint endpoint;

    if (cluster_is_storeless(config))
        return section_error(config->cluster.source, "Store", err,
                             "Store=none: Kubernetes needs a store, where workers find their token");
    FOR_EACH (emptied, emptied_by_reset)
        if (path_within(directory, *emptied))
            return section_error(etcd_config(config)->source, "DataDirectory", err,
                                 "DataDirectory=: kubeadm reset erases %s; choose another place, such as "
                                 "the default, " DEFAULT_DATA_DIRECTORY,
                                 *emptied);
    if (own->endpoint && !kubernetes_parse_endpoint(own->endpoint, &endpoint))
        return section_error(own->source, "Endpoint", err,
                             "Endpoint=%.80s: expected NAME:PORT, as in Endpoint=api.example.net:6443",
                             own->endpoint);
    if (strlist_has(&own->taints, "none") && own->taints.count > 1)
        return section_error(own->source, "Taint", err, "Taint=none stands alone");

    int r = check_lists(own, err);
    return r < 0 ? r : etcd_check_config(config, err);
}
