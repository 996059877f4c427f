#include "steps/cluster/precheck.h"

#include "cluster/observe.h"
#include "cluster/storeless/storeless.h"
#include "io/child.h"

#define GLANCE_PATIENCE (2 * SECOND)

enum {
    EXIT_GIVEN_UP = 3
};

static int look(const void *argument) {
    const Cluster *cluster = argument;
    auto_roster Roster *roster = NULL;
    Store *store = cluster->engine->store;
    Error ignored;

    /* Without a store, only this node's own claim can have given the cluster up. */
    int r = cluster_is_storeless(cluster->engine->config) ? storeless_recall(store, &roster, &ignored)
                                                          : roster_read(store, &roster, &ignored);
    return r >= 0 && roster && roster_supersedes(roster, cluster->stamp.cluster_id) ? EXIT_GIVEN_UP
                                                                                    : EXIT_SUCCESS;
}

void glance_at_roster(Cluster *cluster) {
    Engine *engine = cluster->engine;
    auto_buffer Buffer output = { 0 };
    Error ignored;

    if (cluster_is_storeless(engine->config) || cluster_observe_data(cluster) != DATA_OWN ||
        !cluster->stamp.sealed ||
        engine->host->ops->running(engine->host, engine->ops->service->unit, &ignored) != 0)
        return;

    /* As if it had tried to start, the loop then reads the roster before it decides anything. */
    if (child_run(look, cluster, GLANCE_PATIENCE, &output, &ignored) == EXIT_GIVEN_UP)
        cluster->start_tried = true;
}
