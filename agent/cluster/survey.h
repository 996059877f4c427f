/* How the other nodes are: as the cluster reports them, and, for those in trouble, as the cloud does. */
#pragma once

#include "cluster/state.h"

/* Answers ACTION_ASK_SURVEY. While every member is up it asks the cloud nothing. */
void survey_take(Cluster *cluster);
