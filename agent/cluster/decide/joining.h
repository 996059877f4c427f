/* How a node becomes a member of the formed roster's cluster. */
#pragma once

#include "cluster/decide/decision.h"

/* It has no data, or its own, unsealed. */
ClusterDecision decide_as_joiner(const ClusterFacts *f);

/* The roster has an entry for this node that describes a member whose data is not here. */
ClusterDecision decide_about_old_entry(const ClusterFacts *f);
