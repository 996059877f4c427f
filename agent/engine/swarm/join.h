/* Becoming a node of the swarm, and ceasing to be one. */
#pragma once

#include "engine/swarm/state.h"

int swarm_prepare(Engine *engine, const Roster *roster, Error *err);
int swarm_found(Engine *engine, const Roster *roster, Error *err);
int swarm_join(Engine *engine, const Roster *roster, Error *err);
int swarm_withdraw(Engine *engine, const Roster *roster, Error *err);
