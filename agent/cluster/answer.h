/* The facts that cost requests, and are gathered only when a decision asks. */
#pragma once

#include "cluster/decide/decision.h"
#include "cluster/state.h"

/* Adds the facts that an ACTION_ASK_* asks for. False for any other action. */
bool cluster_answer(Cluster *cluster, ClusterAction question);

/* Whether the store has had a cluster that `roster`, which may be NULL, does not account for. */
History cluster_ask_history(Cluster *cluster, const Roster *roster, Error *why);
