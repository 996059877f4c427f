/* The local dockerd: its unit and its state. */
#pragma once

#include "engine/swarm/state.h"

/* Brings swarm->local up to date. */
void swarm_ask_daemon(Swarm *swarm);

/* After a call that changes the local state. */
static inline void swarm_forget_state(Swarm *swarm) {
    swarm->local.good_until = 0;
    swarm->heartbeat = HEARTBEAT_UNANSWERED;
    swarm->next_heartbeat = swarm->stranded_since = 0;
}

/* As ServiceOps.start. */
int swarm_start(Engine *engine, Error *err);

/* As ServiceOps.stop. Docker has no way to end a manager and keep its data, short of stopping dockerd. */
int swarm_stop(Engine *engine, Error *err);

/* Without systemd, dockerd is not muster's to start, and counts as running unless muster has stopped it. */
bool swarm_daemon_runs(Swarm *swarm);

/* For a call that no observe() has prepared: asking a stopped dockerd would start it. */
static inline int swarm_check_running(Swarm *swarm, Error *err) {
    return swarm_daemon_runs(swarm) ? 0 : error_set(err, -ECONNREFUSED, DOCKER_UNIT " is not running");
}

/* 0 once dockerd answers; until then it starts it, or says what is wrong. */
int swarm_require_daemon(Swarm *swarm, Error *err);

int swarm_leave(Swarm *swarm, Error *err);

/* As the calls of the same names in MaintenanceOps. */
int swarm_check_restart(Engine *engine, Error *err);
int swarm_restart(Engine *engine, Error *err);
