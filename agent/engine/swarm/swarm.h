/* Docker Swarm, through the Engine API on dockerd's socket. */
#pragma once

#include "engine/ops.h"

extern const EngineOps swarm_engine;
