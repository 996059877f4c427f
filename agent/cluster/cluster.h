/* The cluster loop: observe, decide, act. The caller owns the pace and the deadline. */
#pragma once

#include "cluster/decide/decision.h"
#include "cluster/state.h"

/* The caller never waits longer between two turns, so a far longer gap is a pause of the process or the VM.
 */
#define CLUSTER_LONGEST_PAUSE (5 * SECOND)

typedef struct ClusterTurn {
    bool ready;
    bool may_go;   /* it was to leave, and has done all that it can */
    bool moved_on; /* something changed, so look again at once */
    bool troubled; /* the action could not be done */
    bool whole;    /* ready, with every voter healthy and none leaving; `concern` says why not */
    Error concern;
    Error report; /* what is going on; `permanent` makes it a failure */
} ClusterTurn;

/* Borrows the engine. */
Cluster *cluster_new(Engine *engine);
void cluster_free(Cluster *cluster);
DEFINE_CLEANUP(Cluster *, cluster_free)
#define auto_cluster CLEANUP(cluster_freep)

/* Observes and decides; changes nothing. */
ClusterDecision cluster_consider(Cluster *cluster);

/* The same for an engine that systemd is about to start from this node's own data: ACTION_START if it may. */
ClusterDecision cluster_consider_start(Cluster *cluster);

/* The caller is about to wait for the next turn, so its own slow work is not taken for a pause. */
static inline void cluster_rest(Cluster *cluster) {
    cluster->resting_since = cluster_now(cluster);
}

/* Observes, decides and acts once. */
void cluster_turn(Cluster *cluster, ClusterTurn *ret);
