/* A member's decisions: starting, keeping its entry true, and when it is ready. */
#pragma once

#include "cluster/decide/decision.h"

/* A node whose own data is sealed. */
ClusterDecision decide_as_member(const ClusterFacts *f);

/* The same, while its engine is not running: ACTION_START, or why not yet. */
ClusterDecision decide_about_start(const ClusterFacts *f);

/* Whether the node may call itself a member now. The store being down does not prevent it. */
bool cluster_is_ready(const ClusterFacts *f);

/* Whether every voter is up and none is on its way out; if not, `why` says who. A new voter's success waits
 * for this, so that a rolling update cannot outrun the cluster. */
bool cluster_is_whole(const ClusterFacts *f, Error *why);
