/* What an operator alerts on, in Prometheus's text format. */
#pragma once

#include "steps/cluster/status.h"

/* `status` is NULL on a node without a cluster. */
char *metrics_format(const ClusterStatus *status, time_t now);
