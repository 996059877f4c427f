/* The [Kubernetes] section. */
#pragma once

#include "config/config.h"
#include "roster/member.h"

#define KUBERNETES_PORT 6443

typedef struct KubernetesConfig {
    const Section *source;
    const char *endpoint, *kubeadm_config, *patch_directory;
    StrList pod_network, service_network, server_names, labels, taints, manifests, ignore_checks;
    Usec drain_deadline;
} KubernetesConfig;

extern const KeyTable kubernetes_keys;

static inline const KubernetesConfig *kubernetes_config(const Config *config) {
    return config_values(config, &kubernetes_keys);
}

const char *kubernetes_data_directory(const Config *config);

/* A value of Endpoint=, with its port in `peer_port`. False for NULL too. */
bool kubernetes_parse_endpoint(const char *text, Endpoint *ret);

int kubernetes_check_config(const Config *config, Error *err);
