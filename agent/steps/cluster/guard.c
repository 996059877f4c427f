/* Holds up an engine that systemd starts by itself, until its data is known to be this node's, and its
 * cluster not to have been given up. */
#include "base/backoff.h"
#include "base/log.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "engine/registry.h"
#include "steps/cluster/node_host.h"
#include "steps/steps.h"

/* A member starts without the network too, in the end. */
#define ADDRESS_PATIENCE (30 * SECOND)

typedef struct Guard {
    NodeHost *online;
    Cluster *data_only, *cluster;
    Usec address_deadline;
} Guard;

static int check_own_data(Guard *guard, Error *err) {
    Engine *engine = NULL;
    bool may_wait =
        guard->data_only->stamp.sealed && str_eq(guard->data_only->engine->config->cluster.role, "voter");

    int r = node_host_engine(guard->online, &engine, err);
    if (r < 0 && may_wait && clock_left(guard->address_deadline) > 0)
        return error_set(err, -EAGAIN, "%s", err->text);
    if (r >= 0 && may_wait) {
        guard->cluster = guard->cluster ?: cluster_new(engine);
        ClusterDecision decision = cluster_consider_start(guard->cluster);
        if (decision.action != ACTION_START)
            return error_set(err, -EAGAIN, "%s", decision.reason);
    }

    /* A failure here is no reason to keep a member down. */
    if (r < 0 || engine->ops->service->before_start(engine, err) < 0)
        log_warning("starting with the address of the last boot: %s", err->text);
    return 0;
}

static int check_data(Guard *guard, Error *err) {
    Cluster *cluster = guard->data_only;
    DataFact data = cluster_observe_data(cluster);

    /* dockerd would erase it, or make an empty swarm of it. */
    if (cluster->data.incomplete)
        return error_set(err, -EAGAIN, "the data here is incomplete; see muster status");
    if (data == DATA_UNKNOWN) {
        *err = cluster->data_problem;
        return -EAGAIN;
    }

    /* Only the roster and the peers can tell what becomes of it, and that is the cluster step's work. */
    if (data == DATA_MOVED || data == DATA_COPIED)
        return error_set(err, -EAGAIN, "the data here was stamped elsewhere, by node %s; see muster status",
                         cluster->stamp.node);
    return data == DATA_OWN ? check_own_data(guard, err) : 0;
}

static int await_data(Guard *guard, const char *unit) {
    Backoff backoff = { .first = 50 * MSEC, .longest = SECOND };
    Error err = { 0 }, told = { 0 };

    while (check_data(guard, &err) < 0) {
        if (err.permanent) {
            log_error("not starting %s: %s", unit, err.text);
            return EXIT_PERMANENT;
        }
        if (!str_eq(err.text, told.text))
            log_info("not starting %s yet: %s", unit, err.text);
        told = err;
        clock_sleep(backoff_next(&backoff));
    }
    return EXIT_SUCCESS;
}

int guard_engine(Step *step, const char *unit) {
    Error err = { 0 };

    /* The unit's own ordering has dealt with a configuration that is missing or faulty. */
    if (step_load(step, false, &err) < 0 || !step->config->cluster.type ||
        !str_eq(engine_find(step->config->cluster.type)->service->guarded_unit, unit))
        return EXIT_SUCCESS;

    auto_node_host NodeHost *offline = node_host_new(step->config, &step->node, &step->paths, NULL);
    auto_node_host NodeHost *online = node_host_new(step->config, &step->node, &step->paths, NULL);
    auto_cluster Cluster *data_only = cluster_new(node_host_offline_engine(offline));
    Guard guard = { online, data_only, .address_deadline = clock_now() + ADDRESS_PATIENCE };

    int status = await_data(&guard, unit);
    cluster_free(guard.cluster);
    return status;
}
