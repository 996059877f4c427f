/* What a node does next about its cluster: a pure function of the facts. */
#pragma once

#include "cluster/decide/decision.h"

ClusterDecision cluster_decide(const ClusterFacts *facts);
