/* SnapshotEvery=: the leader takes and verifies snapshots, and the other voters look how old the newest is.
 */
#pragma once

#include "cluster/cluster.h"
#include "io/child.h"

/* What a look at the store leaves behind. */
typedef struct SnapshotFindings {
    time_t current, verified; /* in seconds since 1970, or 0 */
    Error unverified;         /* why the last try to verify failed, until one succeeds */
} SnapshotFindings;

typedef enum {
    FAREWELL_NONE,
    FAREWELL_TAKING,
    FAREWELL_DONE
} Farewell;

/* Start it zeroed. */
typedef struct SnapshotSchedule {
    Cluster *cluster;
    Child job;
    SnapshotFindings findings;
    SnapshotFindings *found; /* shared with the job */
    Farewell farewell;       /* the last voter's snapshot, before its VM ends */
    bool leads;
    time_t secrets_changed;
    Usec first_look, next_look;
    Backoff pause;
    Error problem;
} SnapshotSchedule;

/* After each turn. Never waits: the work is a child process's. True while the cloud should not end this VM.
 */
bool snapshots_tend(SnapshotSchedule *schedule, Cluster *cluster, const ClusterTurn *turn);

/* Lent; NULL if there is none. */
const char *snapshots_problem(const SnapshotSchedule *schedule);
