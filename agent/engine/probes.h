/* Probing many machines in the time that the slowest takes. */
#pragma once

#include "engine/ops.h"

/* MembershipOps.probe for each of `peers`, side by side, into the same place in `views`. */
void engine_probe_all(Engine *engine, const Endpoint *peers, size_t count, PeerView *views);
