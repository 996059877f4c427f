/* What the files of the Kubernetes engine share. A control plane is an etcd member with kubeadm's static pods
 * on top. A worker has no etcd, and uses only `etcd.base` and `etcd.data`. */
#pragma once

#include "engine/etcd/state.h"
#include "engine/kubernetes/config.h"
#include "engine/kubernetes/decide.h"
#include "io/child.h"
#include "io/json_path.h"

#define KUBELET_UNIT "kubelet.service"

#define KUBERNETES_DIRECTORY "/etc/kubernetes"
#define KUBERNETES_PKI KUBERNETES_DIRECTORY "/pki"
#define BOOTSTRAP_KUBECONFIG KUBERNETES_DIRECTORY "/bootstrap-kubelet.conf"
#define KUBELET_DIRECTORY "/var/lib/kubelet"
#define KUBELET_CERTIFICATE KUBELET_DIRECTORY "/pki/kubelet-client-current.pem"

/* Every node reaches Kubernetes here: a control plane its own API server, and a worker its relay. So no node
 * depends on a balancer that cannot loop back to it, or on a name whose addresses change. */
#define KUBERNETES_LOCAL_ADDRESS "127.0.0.1"
#define KUBERNETES_LOCAL_ENDPOINT KUBERNETES_LOCAL_ADDRESS ":6443"

/* A Node, as far as muster cares. */
typedef struct ListedNode {
    Member member; /* its id is the Node's name */
    char uid[ID_SIZE], revision[ID_SIZE], settings[ID_SIZE];
    char owner[ID_SIZE]; /* the node id that it names; `member.node` has that only if its VM can be looked up
                          */
    bool has_left;
} ListedNode;

DEFINE_LIST(ListedNodes, ListedNode, listed_nodes_clear);

typedef struct Drain {
    Usec began, last_move, last_answer, next_round;
    int result; /* of the last round */
    Error problem;
    bool is_done;
} Drain;

typedef struct Kubernetes {
    Etcd etcd;
    EtcdConfig etcd_config; /* with this engine's data directory */
    const KubernetesConfig *config;
    bool is_control_plane;
    char name[ID_SIZE]; /* of its Node */
    Version installed;
    Http *http;

    /* What observe() last saw. */
    KubernetesFacts facts;
    KubernetesMove move;
    Error problem;
    json_object *setup;  /* see setup.h */
    json_object *record; /* see cluster_wide.h */
    uint64_t record_revision;
    json_object *own_node;
    char proven_stamp[ID_SIZE]; /* of the setup whose static pods have been seen ready */
    Usec next_look;

    ListedNodes nodes;
    Usec next_listing, next_tokens;

    Child job;
    JobKind job_kind;
    Error job_problem; /* until a job succeeds */
    Backoff job_pause;
    Usec next_job, last_setup;

    Runner kubelet, relay;
    Usec absent_since, absence_patience, bare_since;
    Error kubelets_failure;
    Usec next_journal;
    bool server_fails; /* the one behind the relay accepts connections, but does not serve */
    Usec misled_since;
    size_t relay_offset; /* into the roster */
    bool version_was_accepted;
    Usec next_roster, next_secrets;

    Drain drain;
} Kubernetes;

static inline Kubernetes *as_kubernetes(Engine *engine) {
    return (Kubernetes *) engine;
}

static inline Usec kubernetes_now(const Kubernetes *k) {
    return k->etcd.base.host->clock.now(&k->etcd.base.host->clock);
}

static inline Usec kubernetes_watch_every(const Kubernetes *k) {
    return k->etcd.base.config->cluster.watch_every;
}
