/* Taking the turn, doing the work that it was taken for, and giving it back. */
#pragma once

#include "cluster/cluster.h"
#include "io/child.h"
#include "maintenance/requests.h"
#include "maintenance/turn_decide.h"

typedef struct Turn {
    /* For a restart that an operator wants. The first says whether the engine can start with the
     * configuration as it is now, and the second makes that the agent's once the engine has been stopped. */
    int (*check_configuration)(void *context, Error *err);
    int (*apply_configuration)(void *context, Error *err);
    void *context;

    /* Losing the rest costs only time. */
    Request maintenance, restart;
    TurnDecision decision;
    bool on_order; /* the work that is owed is that of `muster restart --all` */
    bool eager;    /* it waits for the others, and so reads the roster every second */
    unsigned hand_overs;
    bool giving_back;
    Child job;
    Usec last_served, next_own_wish;
    Error problem;
} Turn;

/* Before the cluster is observed. */
void turn_read_requests(Turn *turn, Cluster *cluster);

/* After the cluster has been observed; changes nothing. `failure` is the cluster step's, or NULL. */
TurnDecision turn_consider(Turn *turn, const Cluster *cluster, const char *failure);

/* The same, and acts once. True if that changed something. */
bool turn_tend(Turn *turn, Cluster *cluster, const char *failure);

/* Whether somebody waits for what this node does next. */
static inline bool turn_is_busy(const Turn *turn) {
    return turn->eager || child_is_started(&turn->job) || turn->maintenance.state == REQUEST_WAITING ||
           turn->restart.state == REQUEST_WAITING;
}
