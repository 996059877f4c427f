/* A worker. Its only data is a note of the cluster that it has joined; the rest is the kubelet's. */
#pragma once

#include "engine/kubernetes/state.h"

int worker_read_data(Kubernetes *k, EngineData *ret, Error *err);
void worker_observe(Kubernetes *k, const EngineData *data, const Roster *roster, EngineView *ret);
int worker_prepare(Kubernetes *k, const Roster *roster, Error *err);
int worker_join(Kubernetes *k, const Roster *roster, Error *err);
int worker_tend(Kubernetes *k, const Roster *roster, Error *err);
int worker_set_aside(Kubernetes *k, const char *destination, Error *err);
