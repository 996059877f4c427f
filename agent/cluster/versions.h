/* Keeps an engine from joining, or from starting on its data, in a version that its makers forbid there. */
#pragma once

#include "cluster/decide/decision.h"
#include "cluster/state.h"

/* After an observation: a permanent error if the program that is installed now may not start here. */
int cluster_check_version(Cluster *cluster, Error *err);

/* The decision, or a refusal in its place if it is a step towards such a start. */
ClusterDecision versions_vet(Cluster *cluster, ClusterDecision decision);

/* The same, but the first member of a new version waits while a snapshot is taken. A failure of that is only
 * logged, since the member may be needed. */
ClusterDecision versions_clear_way(Cluster *cluster, ClusterDecision decision);

/* For a ready member: keeps a note beside its data of the version that runs. */
void versions_note(Cluster *cluster);
