/* SnapshotEvery=: the leader takes snapshots, and the other voters look how old the newest is. */
#pragma once

#include "cluster/cluster.h"
#include "io/child.h"

/* Start it zeroed. */
typedef struct SnapshotSchedule {
    Child job;
    bool leads;
    time_t newest; /* when the newest snapshot that this node knows of was taken; or 0 */
    Usec next_look;
    Backoff pause;
    Error problem;
} SnapshotSchedule;

/* After each turn. Never waits: the work is a child process's. */
void snapshots_tend(SnapshotSchedule *schedule, Cluster *cluster, bool ready);
