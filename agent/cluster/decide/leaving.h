/* Leaving: announce it in the roster, one voter at a time and only while the rest keep quorum. */
#pragma once

#include "cluster/decide/decision.h"

/* False unless this node is to leave, or when it has first to deal with something else. */
bool decide_about_leaving(const ClusterFacts *f, ClusterDecision *ret);
