/* What becomes of data that cannot simply be started. A voter's data may be the best copy that is left, so it
 * is set aside only when a quorum answers without it, its cluster has been given up, or an operator says so.
 */
#pragma once

#include "cluster/decide/decision.h"

/* False unless the data belongs to a cluster that an operator has given up. */
bool decide_about_given_up_cluster(const ClusterFacts *f, ClusterDecision *ret);

/* With the roster known. False if there is no data, if it is this node's own, or if a founding is to come
 * first. */
bool decide_about_data(const ClusterFacts *f, ClusterDecision *ret);
