/* Gathering the facts that every decision needs. Nothing here changes the disk, the store or the cluster. */
#pragma once

#include "cluster/state.h"

/* With `engine_held`, the engine is known not to be running, and is not asked. */
void cluster_observe(Cluster *cluster, bool engine_held);

/* Reads only the data and its stamp, and says whose it is. */
DataFact cluster_observe_data(Cluster *cluster);
