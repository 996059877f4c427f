/* Where this node listens and is found, and what to do when that changes. */
#pragma once

#include "engine/swarm/state.h"

typedef struct SwarmAddresses {
    char advertise[ADDRESS_SIZE + 8], listen[ADDRESS_SIZE + 8]; /* with the port */
    char local[ADDRESS_SIZE];                                   /* on an interface, for overlay networks */
} SwarmAddresses;

int swarm_choose_addresses(const Swarm *swarm, SwarmAddresses *ret, Error *err);

/* The fields that the bodies of an init and a join share. */
int swarm_describe_self(const Swarm *swarm, json_object *request, Error *err);

/* As ServiceOps.before_start. */
int swarm_before_start(Engine *engine, Error *err);

/* Tells Raft where a manager that has moved now is. 1 if it restarted dockerd for that, 0 if there is no
 * need. */
int swarm_announce_address(Swarm *swarm, const Roster *roster, Error *err);

/* Whether the address that Raft has for this manager no longer leads to it. */
bool swarm_is_misplaced(const Swarm *swarm, const SwarmNode *self);
