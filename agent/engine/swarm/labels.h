/* dockerd's engine labels, by which a node tells the managers who it is. */
#pragma once

#include "engine/swarm/state.h"

/* Notes in `info` whether the labels that dockerd shows are the wanted ones. */
void swarm_compare_labels(const Swarm *swarm, json_object *labels, LocalInfo *info);

/* 0 once dockerd has this node's engine labels, or when it cannot be given them and none is the user's. */
int swarm_ensure_labels(Swarm *swarm, Error *err);
