/* Holds up an engine that systemd starts by itself, until its data is known not to be another node's. */
#include "base/backoff.h"
#include "base/log.h"
#include "cluster/act.h"
#include "cluster/observe.h"
#include "engine/registry.h"
#include "steps/cluster/node_host.h"
#include "steps/steps.h"

/* A failure here is no reason to keep a member down. */
static void prepare_start(const Step *step) {
    auto_node_host NodeHost *node_host = node_host_new(step->config, &step->node, &step->paths, NULL);
    Engine *engine = NULL;
    Error err = { 0 };

    if (node_host_engine(node_host, &engine, &err) < 0 ||
        engine->ops->service->before_start(engine, &err) < 0)
        log_warning("starting with the address of the last boot: %s", err.text);
}

static int check_data(const Step *step, Cluster *cluster, Error *err) {
    DataFact data = cluster_observe_data(cluster);

    /* dockerd would erase it, or make an empty swarm of it. */
    if (cluster->data.incomplete && data != DATA_COPIED)
        return error_set(err, -EAGAIN, "the data here is incomplete; see muster status");

    switch (data) {
    case DATA_UNKNOWN:
        *err = cluster->data_problem;
        return -EAGAIN;
    case DATA_MOVED:
        /* Only the roster can tell a move from a clone, and that is the cluster step's work. */
        return error_set(err, -EAGAIN, "the data here is node %s's; see muster status", cluster->stamp.node);
    case DATA_COPIED: {
        auto_free char *reason = str_printf("it is a copy of what node %s made", cluster->stamp.node);
        return cluster_set_aside(cluster, reason, err);
    }
    case DATA_OWN:
        prepare_start(step);
        break;
    case DATA_NONE:
    case DATA_FOREIGN:
        break;
    }
    return 0;
}

int guard_engine(Step *step, const char *unit) {
    Error err = { 0 }, told = { 0 };

    /* The unit's own ordering has dealt with a configuration that is missing or faulty. */
    if (step_load(step, false, &err) < 0 || !step->config->cluster.type ||
        !str_eq(engine_find(step->config->cluster.type)->service->guarded_unit, unit))
        return EXIT_SUCCESS;

    auto_node_host NodeHost *node_host = node_host_new(step->config, &step->node, &step->paths, NULL);
    auto_cluster Cluster *cluster = cluster_new(node_host_offline_engine(node_host));
    Backoff backoff = { .first = 50 * MSEC, .longest = SECOND };
    while (check_data(step, cluster, &err) < 0) {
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
