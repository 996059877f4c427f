/* The checks on [Swarm] that its keys cannot make one by one. */
#pragma once

#include "engine/swarm/state.h"

/* As EngineOps.check_config. */
int swarm_check_config(const Config *config, Error *err);
