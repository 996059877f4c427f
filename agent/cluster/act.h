/* Carrying out a decision. */
#pragma once

#include "cluster/cluster.h"

/* 1 if something changed, 0 if not, negative with the reason why it could not be done yet. */
int cluster_act(Cluster *cluster, const ClusterDecision *decision, Error *err);

/* Moves the engine's data to a new directory beside the stamp, and says why in the journal. */
int cluster_set_aside(Cluster *cluster, const char *reason, Error *err);
