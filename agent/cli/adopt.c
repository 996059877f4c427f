#include "cluster/adopt.h"

#include <stdio.h>

#include "base/erase.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"

/* For members that are adopted at the same moment. */
#define PATIENCE (30 * SECOND)

static int adopt_or_undo(Cluster *cluster, Error *err) {
    const Engine *engine = cluster->engine;
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));
    Backoff backoff = { .first = 50 * MSEC, .longest = 2 * SECOND };
    Usec deadline = clock_now() + PATIENCE;
    bool was_there = path_exists(home, err) != 0;
    int r = 0;

    while ((r = adopt(cluster, err)) == -EAGAIN && !err->permanent && backoff_sleep(&backoff, deadline))
        continue;

    /* After any other failure the roster may have been written, and the agent may be finishing the job. */
    if (r < 0 && err->permanent && !was_there)
        (void) erase_tree(home, &(Error){ 0 });
    return r;
}

int adopt_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    const ClusterConfig *config = &session.context.config->cluster;
    auto_cluster Cluster *cluster = cluster_new(session.engine);
    int r = adopt_look(cluster, &err);
    if (r == 0) {
        printf("This member of cluster %s is muster's already.\n", config->name);
        return EXIT_SUCCESS;
    }
    if (r < 0 || session.engine->ops->service->check_machine(session.engine, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(options,
                 "Member %s of %s cluster %s will become node %s of cluster %s. Nothing is restarted.",
                 cluster->data.member_id, config->type, cluster->data.cluster_id, session.engine->node_id,
                 config->name))
        return EXIT_FAILURE;

    if (adopt_or_undo(cluster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Adopted member %s. Run muster up next.\n", cluster->data.member_id);
    if (!session.engine->ops->service->guarded_unit)
        printf("Disable the unit that runs %s now, without stopping it: its next start is muster's.\n",
               config->type);
    return EXIT_SUCCESS;
}
