/* With no cluster and no health port, muster-cluster.service has nothing to do, and starting it would hold up
 * the signal. A file in the runtime directory makes systemd skip it. muster-joined.service still runs, since
 * users' units may need it to be active. */
#pragma once

#include "steps/step.h"

#define NO_CLUSTER_FILE "no-cluster"
#define NO_CLUSTER_DETAIL "no cluster is configured"

/* Writes that file and the cluster step's record, or removes the file. For the step before that unit. */
int no_cluster_settle(const Step *step, Error *err);
