/* The processes that a node runs beside etcd: the kubelet, and on a worker the relay. */
#pragma once

#include "engine/kubernetes/state.h"

void kubernetes_init_services(Kubernetes *k);

/* True too if that cannot be told, so that nothing is started twice. */
bool runner_runs(const Runner *service);

/* systemd starts a failing kubelet again and again, so it seems to run. If its last line says so, that
 * replaces `problem`. */
void kubelet_explain(Kubernetes *k, Usec now, Error *problem);

int kubelet_start(Kubernetes *k, Error *err);
int relay_start(Kubernetes *k, Error *err);

/* Tells the relay where the API servers are. The list lasts, so that a worker boots without the store. */
int relay_note_roster(Kubernetes *k, const Roster *roster, Error *err);

/* Puts the next control plane first, and ends the connections to the present one. */
int relay_turn(Kubernetes *k, const Roster *roster, Error *err);
