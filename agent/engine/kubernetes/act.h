/* Carrying out what kubernetes_decide() has chosen. */
#pragma once

#include "engine/kubernetes/state.h"

/* Performs `k->move`. 1 if that changed something. `roster` may be NULL. */
int kubernetes_act(Kubernetes *k, const Roster *roster, Error *err);
