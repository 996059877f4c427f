/* How the other nodes are: by the cluster's word, and, for those in trouble, by the cloud's. */
#pragma once

#include "cluster/cluster.h"

/* Lists the roster's other entries in the facts, with nothing yet known of their health. */
void survey_list_entries(Cluster *cluster);

/* Answers ACTION_ASK_SURVEY. While every member is up it asks the cloud nothing. */
void survey_take(Cluster *cluster);

EntryFact entry_fact(VoterState state);
