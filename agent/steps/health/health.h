/* The health port: /live, /ready and /metrics over HTTP, answered by a thread, so that a slow turn of the
 * cluster loop never delays a probe. */
#pragma once

#include "steps/step.h"

typedef struct Health Health;

/* Starts serving HealthPort=, with both answers 503. Without that key, gives NULL, which the others take.
 * Listens on every address; under `muster run`, on Address= alone if that is one of this machine's. */
int health_start(const Step *step, Health **ret, Error *err);

void health_set(Health *health, bool live, bool ready);

/* After health_set(), for a node that has joined, with or without quorum. Until then /azure answers 503. */
void health_set_member(Health *health);

/* Copies the text, in Prometheus's format. */
void health_set_metrics(Health *health, const char *text);

void health_stop(Health *health);
DEFINE_CLEANUP(Health *, health_stop)
#define auto_health CLEANUP(health_stopp)
