/* What is done once for the whole cluster: kubeadm's cluster-wide phases, Manifests=, and the workers'
 * tokens.
 *
 * A record in etcd says what has been done, so a restore takes it back together with the objects, and a
 * newcomer can read the cluster's version before any API server of its own runs. */
#pragma once

#include "engine/kubernetes/state.h"

/* Into `k->record`, which is NULL if there is none. */
int cluster_record_read(Kubernetes *k, const Endpoint *voter, Error *err);
int cluster_record_create(Kubernetes *k, Error *err);

Version cluster_record_version(const Kubernetes *k);

/* Whether the record names other settings than this node runs with, and all the roster's voters run with. */
bool cluster_record_is_outdated(const Kubernetes *k, const Roster *roster);

/* Runs the phases, applies the manifests that were never applied, and updates the record. It blocks. */
int cluster_wide_apply(Kubernetes *k, Error *err);

/* This period's token and the next one's. */
int cluster_wide_ensure_tokens(Kubernetes *k, Error *err);
