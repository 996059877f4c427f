/* A member starts its engine without the store. But if its cluster was given up while it was away, it must
 * not serve the old data even for a moment, so a store that answers promptly is heard first. */
#pragma once

#include "cluster/cluster.h"

/* Before the first turn. Waits two seconds at most. */
void glance_at_roster(Cluster *cluster);
