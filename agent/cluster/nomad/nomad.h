/* Nomad: a voter is a server, and a worker is a client. */
#pragma once

#include "cluster/ops.h"

extern const EngineOps nomad_engine;
