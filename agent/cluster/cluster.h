/* The cluster loop: observe, decide, act. The caller owns the pace and the deadline. */
#pragma once

#include "base/backoff.h"
#include "cluster/decide.h"
#include "engine/ops.h"
#include "engine/peers.h"
#include "roster/stamp.h"

/* A node that is not up, and what the cloud has said about it. */
typedef struct Watch {
    char node[ID_SIZE], member_id[ID_SIZE];
    Presence presence;
    Usec since, absent_since;
    bool gone;
} Watch;

typedef struct Watches {
    Watch *items;
    size_t count;
} Watches;

typedef struct Cluster {
    Engine *engine;
    const char *leave_reason; /* the caller sets it while the node is to leave */
    bool under_notice;        /* and this, if the cloud is about to end its VM */

    /* What the last turn saw. */
    Stamp stamp;
    EngineData data;
    char volume[ADDRESS_SIZE];
    Roster *roster;
    RosterFact roster_fact;
    EngineView view;
    Members members;
    ClusterFacts facts;
    Error data_problem, roster_problem, asked;

    /* Memory between turns. Losing it costs only time. */
    uint64_t claim_revision;
    Usec claim_since;
    bool rebuilding;  /* this node has written the roster anew, and has yet to enter the other voters */
    bool turned_away; /* its last try to join failed, before its engine ran */
    bool store_proven, start_tried, roster_wanted;
    Usec next_roster_read, last_progress, last_survey;
    PeerMemory peers;
    Watches watches;
    char *last_picture;
    Backoff cloud_pause, worker_pause;
    Usec next_cloud_query;
    Error cloud_problem;
} Cluster;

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

static inline Usec cluster_now(const Cluster *cluster) {
    return cluster->engine->host->clock.now(&cluster->engine->host->clock);
}

/* Observes and decides; changes nothing. */
ClusterDecision cluster_consider(Cluster *cluster);

/* Observes, decides and acts once. */
void cluster_turn(Cluster *cluster, ClusterTurn *ret);
