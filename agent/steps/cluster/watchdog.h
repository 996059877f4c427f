/* While a turn of the cluster loop is stuck in a slow call, two child processes do what cannot wait for it.
 * One watches for the cloud's notice and sends the termination hook's heartbeats; the other reads the roster.
 * When either finds that this node must go, it makes /ready false and cuts the turn's requests short. They
 * make no request while the loop keeps its pace. */
#pragma once

#include "io/child.h"
#include "steps/cluster/leave.h"
#include "steps/health/health.h"

/* In shared memory. */
typedef struct Watchdog {
    const Step *step;
    const Engine *engine;
    Health *health;
    Departure departure;
    Child notice_watcher, roster_watcher;

    _Atomic Usec turn_began; /* 0 between turns */
    _Atomic Usec look_began; /* the same, but only while the turn may be cut short */
    _Atomic Usec cut_turn;   /* when the last turn that was cut short began */
    _Atomic Usec roster_due; /* FOREVER unless this node serves a cluster */
    _Atomic bool given_up;   /* the roster has said so of `cluster_id` */
    char cluster_id[ID_SIZE];
} Watchdog;

/* Its memory lasts until the process ends. */
Watchdog *watchdog_new(const Step *step, const Engine *engine, Health *health);

void watchdog_stop(Watchdog *watchdog);

void watchdog_begin_turn(Watchdog *watchdog);

/* True if the turn was cut short, so that what it saw means nothing. The hook is still looked after. */
bool watchdog_end_look(Watchdog *watchdog, const Cluster *cluster);

void watchdog_end_turn(Watchdog *watchdog);

/* Starts whichever watcher does not run. */
void watchdog_keep_running(Watchdog *watchdog);
