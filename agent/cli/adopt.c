#include "cluster/adopt.h"

#include <stdio.h>

#include "base/erase.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/claim_data.h"
#include "cluster/cluster.h"
#include "steps/cluster/leave.h"

/* For members that are adopted at the same moment. */
#define PATIENCE (30 * SECOND)

static int keep_trying(int (*attempt)(Cluster *cluster, Error *err), Cluster *cluster, Error *err) {
    Backoff backoff = { .first = 50 * MSEC, .longest = 2 * SECOND };
    Usec deadline = clock_now() + PATIENCE;
    int r = 0;

    while ((r = attempt(cluster, err)) == -EAGAIN && !err->permanent && backoff_sleep(&backoff, deadline))
        continue;
    return r;
}

static int adopt_or_undo(Cluster *cluster, Error *err) {
    auto_free char *home = stamp_directory(cluster_data_directory(cluster));
    bool was_there = path_exists(home, err) != 0;

    /* After any other failure the roster may have been written, and the agent may be finishing the job. */
    int r = keep_trying(adopt_running_member, cluster, err);
    if (r < 0 && err->permanent && !was_there)
        (void) erase_tree(home, &(Error){ 0 });
    return r;
}

static int adopt_stamped_data(ClusterSession *session, Cluster *cluster, const Options *options) {
    Error err = { 0 };

    if (claim_data_check(cluster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(
            options,
            "This node will run member %s of cluster %s, whose data node %s stamped. No other machine may "
            "ever start that member again.",
            cluster->data.member_id, cluster->stamp.name, cluster->stamp.node))
        return EXIT_FAILURE;
    if (keep_trying(claim_data, cluster, &err) < 0 || leave_cancel(&session->context.paths, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Member %s is now this node's; muster status follows it.\n", cluster->data.member_id);
    return EXIT_SUCCESS;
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
    if (r == ADOPTION_OF_STAMPED_DATA)
        return adopt_stamped_data(&session, cluster, options);
    if (r == ADOPTION_DONE) {
        printf("This member of cluster %s is muster's already.\n", config->name);
        return EXIT_SUCCESS;
    }
    if (r < 0 || session.engine->ops->service->check_machine(session.engine, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(options, "The %s member %s will become node %s of cluster %s. Nothing is restarted.",
                 config->type, cluster->data.member_id, session.engine->node_id, config->name))
        return EXIT_FAILURE;

    if (adopt_or_undo(cluster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Adopted member %s. Run muster up next.\n", cluster->data.member_id);
    if (!session.engine->ops->service->guarded_unit)
        printf("Disable the unit that runs %s now, without stopping it: its next start is muster's.\n",
               config->type);
    return EXIT_SUCCESS;
}
