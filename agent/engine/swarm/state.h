/* What the files of the Swarm engine share. */
#pragma once

#include "base/backoff.h"
#include "engine/ops.h"
#include "engine/swarm/config.h"
#include "engine/swarm/nodes.h"

#define DOCKER_UNIT "docker.service"

/* What dockerd last said of itself. */
typedef struct LocalInfo {
    LocalState state;
    bool manager;
    bool labelled; /* it has the engine labels that this node should have */
    bool labelled_by_others;
    Error trouble; /* with LOCAL_UNKNOWN or LOCAL_ERROR */
    Usec good_until;
} LocalInfo;

/* A try that is not repeated at once; meanwhile its error stands. */
typedef struct Attempt {
    Backoff backoff;
    Usec not_before;
    Error outcome;
} Attempt;

typedef struct Absence {
    char id[ID_SIZE];
    Usec since;
} Absence;

typedef struct Absences {
    Absence *items;
    size_t count;
} Absences;

typedef struct Swarm {
    Engine base;
    const SwarmConfig *config;
    bool voter;
    char *directory; /* dockerd's swarm state, within the data directory */
    Docker docker;

    /* What observe() last saw. */
    EngineData data;
    EngineView view;
    LocalInfo local;
    Usec state_since;
    bool had_log;
    bool data_loaded;  /* dockerd answered, and its data was whole */
    SwarmNodes nodes;  /* empty unless this is a manager that has a leader */
    bool nodes_unused; /* members() may have them once, in place of asking again */
    bool leads;
    HeartbeatReply heartbeat;
    Usec next_heartbeat;
    Usec stranded_since; /* it is down, and dockerd knows no manager that has a leader; else 0 */

    bool seen_running;
    pid_t told_to_stop;
    bool stopped; /* only without systemd */
    Attempt starting, joining, unlocking, publishing, counting, announcing;
    Usec labels_due; /* when to stop waiting for dockerd to take them; 0 before they were written */
    bool labels_given_up;
    size_t next_contact;
    Endpoint joined_through; /* while the answer to a join has yet to be collected */
    bool join_has_failed;
    uint64_t compacted_from; /* a restore is finished once Raft has a snapshot of this entry; or 0 */

    /* The leader's memory. Losing it costs only time. */
    Absences absences;
    uint64_t candidates; /* a digest of the workers that may be waiting for promotion */
    Usec candidates_since, next_roster_look;
    json_object *published;
} Swarm;

static inline Swarm *as_swarm(Engine *engine) {
    return (Swarm *) engine;
}

static inline Usec swarm_now(const Swarm *swarm) {
    return swarm->base.host->clock.now(&swarm->base.host->clock);
}

/* 0 if its time has come; else -EAGAIN, with the last try's error. */
static inline int attempt_due(const Swarm *swarm, const Attempt *attempt, Error *err) {
    if (swarm_now(swarm) >= attempt->not_before)
        return 0;
    *err = attempt->outcome;
    return -EAGAIN;
}

/* Passes `result` on. */
static inline int attempt_ended(const Swarm *swarm, Attempt *attempt, int result, const Error *err) {
    if (result < 0) {
        attempt->outcome = *err;
        attempt->not_before = swarm_now(swarm) + backoff_next(&attempt->backoff);
    } else
        backoff_reset(&attempt->backoff);
    return result;
}
