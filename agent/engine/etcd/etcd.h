/* The etcd engine, for versions 3.4 to 3.7. */
#pragma once

#include "engine/ops.h"

extern const EngineOps etcd_engine;
