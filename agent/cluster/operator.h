/* What an operator may do to the roster by hand. Each is one compare-and-swap on the roster as it was read,
 * and the agents do the rest. */
#pragma once

#include "engine/ops.h"

/* By the voter's peer port: PEER_IN_CLUSTER if anything listens there, and PEER_NO_CLUSTER if the machine
 * refuses the connection. It needs no secrets, so any machine can ask. */
PeerAnswer operator_probe(const Voter *voter);

/* Reads the roster that a founding, a restore or a forgetting would replace, and leaves *ret NULL if there is
 * none. If the store's is missing or has been rolled back, the mark or this node's `own` roster, which may be
 * NULL, stands in for it, and the result is 1. */
int operator_read_previous(Store *store, const Roster *own, Roster **ret, Error *err);

/* Marks the entry as removing, which any voter with quorum then carries out. */
int operator_retire(RosterSource *source, Roster *roster, Voter *voter, Error *err);

/* Claims the founding for this node in place of `previous`, which may be NULL, and keeps its CA. */
int operator_found(Engine *engine, const Roster *previous, Error *err);

/* The same, for a founding from the data that this node has staged for `generation`. */
int operator_restore(Engine *engine, const Roster *previous, const char *generation,
                     const char *restored_from, uint64_t revision_floor, Error *err);

/* Leaves a roster that counts as absent, and names the cluster as given up. The secrets stay where they are.
 */
int operator_forget(RosterSource *source, const Roster *previous, Error *err);
