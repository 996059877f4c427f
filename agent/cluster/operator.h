/* What an operator may do to the roster by hand. Each is one compare-and-swap on the roster as it was read,
 * and the agents do the rest. */
#pragma once

#include "engine/ops.h"

/* Whether anything listens on the voter's peer port. It needs no secrets, so any machine can ask. */
bool operator_sees_running(const Voter *voter);

/* Marks the entry as removing, which any voter with quorum then carries out. */
int operator_retire(Store *store, Roster *roster, Voter *voter, Error *err);

/* Claims the founding for this node in place of `previous`, which may be NULL, and keeps its CA. */
int operator_found(Engine *engine, const Roster *previous, Error *err);

/* The same, for a founding from the data that this node has staged for `generation`. */
int operator_restore(Engine *engine, const Roster *previous, const char *generation, uint64_t revision_floor,
                     Error *err);

/* Leaves a roster that counts as absent. It keeps its entries, and the secrets stay where they are. */
int operator_forget(Store *store, Roster *roster, Error *err);
