/* Filling a roster that has been written anew. An idle member reads the store for nothing, and so would not
 * add its own entry until the cluster next changed; if that change were its own death, nobody would know its
 * VM. */
#pragma once

#include "cluster/cluster.h"

/* After a survey that found quorum: appends, to the roster in memory, an entry for each voter that is up and
 * names its node. On a cloud, only for one whose VM is running here; the rest add themselves in time. */
int rebuild_add_voters(Cluster *cluster, Error *err);
