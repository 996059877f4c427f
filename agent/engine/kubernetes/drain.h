/* Emptying this node before it leaves. A kubelet may evict its own pods, so a worker needs no voter for that.
 */
#pragma once

#include "engine/kubernetes/state.h"

/* One move. 0 once the pods are gone, or DrainDeadline= has passed. */
int kubernetes_drain(Kubernetes *k, Error *err);
