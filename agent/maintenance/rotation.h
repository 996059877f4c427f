/* A member's part in changing the cluster's secrets: a rotation of the CA, and the workers' renewals.
 * All progress is in the secrets and in the member's own files, so any process can carry on. */
#pragma once

#include "cluster/cluster.h"

typedef struct Rotation {
    Usec last_look, pause;
    Error problem;
} Rotation;

/* After a turn of the cluster loop. True if it changed something. */
bool rotation_tend(Rotation *rotation, Cluster *cluster);
