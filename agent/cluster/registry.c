#include "cluster/registry.h"

#include "cluster/etcd/etcd.h"
#include "cluster/nomad/nomad.h"
#include "cluster/swarm/swarm.h"

const EngineOps *const engines[] = {
    &etcd_engine,
    &swarm_engine,
    &nomad_engine,
    NULL,
};

const EngineOps *engine_find(const char *type) {
    for (const EngineOps *const *engine = engines; *engine; engine++)
        if (str_eq((*engine)->type, type))
            return *engine;
    return NULL;
}
