/* The cluster loop: observe, decide, act. The caller owns the pace and the deadline. */
#pragma once

#include "cluster/decide.h"
#include "cluster/ops.h"
#include "cluster/stamp.h"

/* How long something has been seen unchanged. */
typedef struct Vigil {
    char subject[ADDRESS_SIZE + ID_SIZE];
    Usec since;
} Vigil;

typedef struct Cluster {
    Engine *engine;

    /* What the last turn saw. */
    Stamp stamp;
    EngineData data;
    char volume[ADDRESS_SIZE];
    Roster *roster;
    RosterFact roster_fact;
    EngineView view;
    ClusterFacts facts;
    Error data_problem, roster_problem, asked;

    /* Memory between turns. Losing it costs only time. */
    Vigil claim, blocked;
    Endpoint blocker;
    bool store_proven, start_tried, roster_settled;
    Usec next_roster_read;
} Cluster;

typedef struct ClusterTurn {
    bool ready;
    bool moved_on; /* something changed, so look again at once */
    bool troubled; /* the action could not be done */
    Error report;  /* what is going on; `permanent` makes it a failure */
} ClusterTurn;

/* Borrows the engine. */
Cluster *cluster_new(Engine *engine);
void cluster_free(Cluster *cluster);
DEFINE_CLEANUP(Cluster *, cluster_free)
#define auto_cluster CLEANUP(cluster_freep)

/* Observes and decides; changes nothing. */
ClusterDecision cluster_consider(Cluster *cluster);

/* Observes, decides and acts once. */
void cluster_turn(Cluster *cluster, ClusterTurn *ret);
