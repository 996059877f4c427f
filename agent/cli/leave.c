#include "steps/cluster/leave.h"

#include <stdio.h>

#include "cli/confirm.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "steps/cluster/status.h"
#include "steps/run/runtime.h"

static int last_voter(Error *err) {
    return error_permanent(
        err, -EBUSY,
        "the last voter never leaves; to end the cluster, shut this node down and run muster forget");
}

/* The agent does the leaving; this only follows it. */
static int follow(const Context *context, Error *err) {
    const Paths *paths = &context->paths;
    Usec deadline = clock_now() + context->config->node.timeout;
    auto_fd int watch = records_watch(paths->runtime);
    auto_record StepRecord cluster = { 0 };
    auto_free char *said = NULL;

    for (;;) {
        record_read(paths->runtime, "cluster", &cluster);
        DeparturePhase departure = cluster_status_from_json(cluster.facts).departure;
        if (departure == DEPARTURE_LEFT)
            return 0;
        if (departure == DEPARTURE_LAST_VOTER)
            return leave_cancel(paths, err) < 0 ? -EIO : last_voter(err);
        if (clock_left(deadline) == 0 || supervisor_has_ended(paths))
            return error_set(err, -ETIMEDOUT, "this node has not left yet, and will go on trying: %s",
                             cluster.detail);

        if (departure == DEPARTURE_LEAVING && cluster.state == STEP_WORKING)
            print_progress(cluster.detail, &said);
        records_wait(watch, SECOND);
    }
}

static int check_may_leave(const Context *context, Error *err) {
    auto_record StepRecord cluster = { 0 };

    record_read(context->paths.runtime, "cluster", &cluster);
    if (!context->config->cluster.type)
        return error_permanent(err, -ENOENT, "no [Cluster] is configured on this machine");
    if (!cluster.facts || supervisor_has_ended(&context->paths))
        return error_permanent(err, -ESRCH,
                               "the cluster step is not running here; from a member, use muster remove");
    return 0;
}

int leave_verb(const Options *options) {
    auto_context Context context = { 0 };
    Error err = { 0 };

    if (context_load_config(&context, options->config, &err) < 0)
        return print_config_failure(&err);
    if (check_may_leave(&context, &err) < 0 || context_identify(&context, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(options, "Node %s will leave cluster %s, and stay out until muster up is run.",
                 context.node.id, context.config->cluster.name))
        return EXIT_FAILURE;

    int r = leave_order(&context.paths, context.node.id, &err);
    if (r >= 0)
        r = follow(&context, &err);
    progress_end();
    if (r < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Node %s has left cluster %s.\n", context.node.id, context.config->cluster.name);
    return EXIT_SUCCESS;
}
