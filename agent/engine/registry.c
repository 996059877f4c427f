#include "engine/registry.h"

#include "engine/etcd/etcd.h"
#include "engine/kubernetes/kubernetes.h"
#include "engine/nomad/nomad.h"
#include "engine/swarm/swarm.h"

const EngineOps *const engines[] = {
    &etcd_engine, &swarm_engine, &nomad_engine, &kubernetes_engine, NULL,
};

const EngineOps *engine_find(const char *type) {
    for (const EngineOps *const *engine = engines; *engine; engine++)
        if (str_eq((*engine)->type, type))
            return *engine;
    return NULL;
}
