/* The health port: /live, /ready and /metrics over HTTP, answered by a thread, so that a slow turn of the
 * cluster loop never delays a probe. */
#pragma once

#include "steps/step.h"

typedef struct Health Health;

/* Starts serving HealthPort=, with both answers 503. Without that key, gives NULL, which the others take.
 * Listens on every address; under `muster run`, on Address= alone if that is one of this machine's. */
int health_start(const Step *step, Health **ret, Error *err);

/* Before the look whose result health_set() gives. One that began before a pause of the machine does not make
 * the node ready: its cluster may have been given up meanwhile. */
void health_begin_look(Health *health);
void health_set(Health *health, bool live, bool ready);

/* Also works from a child process. */
void health_set_unready(Health *health);

/* After health_set(), for a node that has joined, with or without quorum. Until then a cloud's probe gets
 * 503. */
void health_set_member(Health *health);

/* Copies the text, in Prometheus's format. */
void health_set_metrics(Health *health, const char *text);

void health_stop(Health *health);
DEFINE_CLEANUP(Health *, health_stop)
#define auto_health CLEANUP(health_stopp)
