/* With no cluster and no health port, muster-cluster.service and muster-joined.service have nothing to do,
 * and starting them would hold up the signal. A file in the runtime directory makes systemd skip both. */
#pragma once

#include "steps/step.h"

#define NO_CLUSTER_FILE "no-cluster"
#define NO_CLUSTER_DETAIL "no cluster is configured"

/* Writes that file and the cluster step's record, or removes the file. For the step before those units. */
int no_cluster_settle(const Step *step, Error *err);
