/* This node's files in /etc/kubernetes, which kubeadm's local phases write.
 *
 * A note among them says what they were made from. It is finished last, so a setup that is cut short is done
 * again from its start. `kubeadm reset` deletes it with the rest. */
#pragma once

#include "engine/kubernetes/state.h"

/* Reads the note into `k->setup`, and says whether it is finished, and for this node of this cluster. */
bool setup_is_done(Kubernetes *k);

/* Whether a control plane's certificates are due, or its etcd has others now. */
bool setup_has_old_certificates(Kubernetes *k);

/* Whether the version, the configuration or the user's files differ from the note's. */
bool setup_has_old_settings(const Kubernetes *k);

/* Has the setup done again. The second also stops the static pods. */
int setup_invalidate(Kubernetes *k, Error *err);
int setup_stop_pods(Kubernetes *k, Error *err);

/* Takes from a worker what its kubelet would register with. */
int setup_forget_worker(Error *err);

/* Refuses files that muster did not make. */
int setup_check_ownership(Error *err);

/* The whole setup, for either role. It blocks. */
int setup_run(Kubernetes *k, Error *err);

/* The annotation that the static pods of this setup carry, with the note's "stamp". */
#define STATIC_PODS "kube-apiserver", "kube-controller-manager", "kube-scheduler"
#define SETUP_ANNOTATION "muster/setup"

/* Neither kubeadm nor the kubelet syncs what it writes. */
int setup_sync(Error *err);
