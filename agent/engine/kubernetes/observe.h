/* The facts for kubernetes_decide(). */
#pragma once

#include "engine/kubernetes/state.h"

/* Fills in `k->facts` and `k->move`. A node that is ready asks most things only every WatchEvery=. */
void kubernetes_observe(Kubernetes *k, const Roster *roster);
