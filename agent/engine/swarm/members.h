/* Listing and removing the swarm's nodes. */
#pragma once

#include "engine/swarm/state.h"

/* As the MembershipOps of the same names. Both work on a manager only. */
int swarm_members(Engine *engine, const Roster *roster, Members *out, Error *err);
int swarm_remove(Engine *engine, const Roster *roster, const Voter *voter, Error *err);
