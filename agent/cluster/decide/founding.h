/* Without a formed roster: who founds. That takes proof, from the store and from the peers, that there has
 * been no cluster. */
#pragma once

#include "cluster/decide/decision.h"

ClusterDecision decide_about_founding(const ClusterFacts *f);
