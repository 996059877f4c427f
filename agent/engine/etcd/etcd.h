/* The etcd engine, for versions 3.4 to 3.7. */
#pragma once

#include "engine/etcd/state.h"

extern const EngineOps etcd_engine;

/* For an engine whose own struct begins with an Etcd. All of etcd's calls then take that engine, and
 * etcd_engine.close() frees it. */
void etcd_init(Etcd *etcd, const Engine *base, const EtcdConfig *config);
