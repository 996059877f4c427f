/* What an operator alerts on: fields of the cluster step's record, and the same in Prometheus's text format.
 */
#pragma once

#include "cluster/cluster.h"

void metrics_add_facts(json_object *facts, const Cluster *cluster, const ClusterTurn *turn);

/* Adds ages, which would make the record change at every turn. `facts` may be NULL. */
void metrics_add_ages(json_object *facts, time_t now);

/* `facts` is NULL on a node without a cluster. */
char *metrics_format(json_object *facts, time_t now);
