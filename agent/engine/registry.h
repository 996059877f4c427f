/* The engines that this build knows. */
#pragma once

#include "engine/ops.h"

/* NULL for an unknown type. */
const EngineOps *engine_find(const char *type);

/* Ends with NULL. */
extern const EngineOps *const engines[];
