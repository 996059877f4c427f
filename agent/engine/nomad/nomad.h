/* Nomad: a voter is a server, and a worker is a client. */
#pragma once

#include "engine/ops.h"

extern const EngineOps nomad_engine;
