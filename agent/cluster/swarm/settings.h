/* From [Swarm] to what dockerd is told. */
#pragma once

#include "cluster/swarm/state.h"

/* As EngineOps.check_config. */
int swarm_check_config(const Config *config, Error *err);

typedef struct SwarmAddresses {
    char advertise[ADDRESS_SIZE + 8], listen[ADDRESS_SIZE + 8]; /* with the port */
    char local[ADDRESS_SIZE];                                   /* on an interface, for overlay networks */
} SwarmAddresses;

int swarm_choose_addresses(const Swarm *swarm, SwarmAddresses *ret, Error *err);

/* The fields that the bodies of an init and a join share. */
int swarm_describe_self(const Swarm *swarm, json_object *request, Error *err);
