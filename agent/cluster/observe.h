/* Gathering the facts that decide.c needs. Nothing here changes the disk, the store or the cluster. */
#pragma once

#include "cluster/cluster.h"

void cluster_observe(Cluster *cluster);

/* Reads only the data and its stamp, and says whose it is. */
DataFact cluster_observe_data(Cluster *cluster);

/* Whether the store now holds another roster than the one in memory. False when that cannot be told. */
bool cluster_roster_has_changed(const Cluster *cluster);

/* Adds the facts that an ACTION_ASK_* asks for. False for any other action. */
bool cluster_answer(Cluster *cluster, ClusterAction question);
