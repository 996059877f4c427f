/* Probing many machines in the time that the slowest takes. */
#pragma once

#include "engine/ops.h"

enum {
    PROBES_AT_ONCE = 16
};

typedef struct Sighting {
    Endpoint endpoint;
    PeerView view; /* unclear until it has been probed */
} Sighting;

/* MembershipOps.probe for each, side by side. */
void engine_probe_all(Engine *engine, Sighting *peers, size_t count);
