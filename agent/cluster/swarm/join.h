/* Becoming a node of the swarm, and ceasing to be one. The first four are EngineOps. */
#pragma once

#include "cluster/swarm/state.h"

int swarm_prepare(Engine *engine, const Roster *roster, Error *err);
int swarm_found(Engine *engine, const Roster *roster, Error *err);
int swarm_join(Engine *engine, const Roster *roster, Error *err);
int swarm_withdraw(Engine *engine, const Roster *roster, Error *err);

/* Tells Raft where a manager that has moved now is. 1 if it restarted dockerd for that, 0 if there is no
 * need. */
int swarm_announce_address(Swarm *swarm, const Roster *roster, Error *err);
