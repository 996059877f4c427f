#include <stdio.h>

#include "cli/asking.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "node/record.h"
#include "steps/cluster/status.h"
#include "steps/run/runtime.h"

/* Until it is kept, the request ends with this process, so an interrupted wait leaves nothing behind. */
static int begin(const Context *context, Usec deadline, Error *err) {
    const char *runtime = context->paths.runtime;
    auto_fd int lock = -1;

    int r = request_lock(runtime, TURN_MAINTENANCE, &lock, err);
    if (r < 0)
        return r;

    Request request = request_read(runtime, TURN_MAINTENANCE);
    r = asking_await(context, &request, deadline, err);
    request.kept |= r >= 0;
    if (r >= 0)
        r = request_write(runtime, &request, err);
    else if (!request.kept)
        (void) request_withdraw(runtime, TURN_MAINTENANCE, &(Error){ 0 });
    if (r >= 0)
        (void) puts("This node may stop now. Unless it reboots, run muster maintenance end afterwards.");
    return r;
}

static int end(const Context *context, Usec deadline, Error *err) {
    const Paths *paths = &context->paths;
    auto_fd int watch = records_watch(paths->runtime);
    auto_record StepRecord cluster = { 0 };

    int r = request_withdraw(paths->runtime, TURN_MAINTENANCE, err);
    if (r < 0)
        return r;
    for (;;) {
        record_read(paths->runtime, "cluster", &cluster);
        ClusterStatus status = cluster_status_from_json(cluster.facts);
        if (!str_eq(status.turn_holder, context->node.id) ||
            !str_eq(status.turn_purpose, turn_purpose_name(TURN_MAINTENANCE)))
            break;
        if (clock_left(deadline) == 0 || supervisor_has_ended(paths))
            return error_set(err, -ETIMEDOUT, "this node will give the turn back as soon as it can: %s",
                             status.turn ?: cluster.detail);
        records_wait(watch, MIN(clock_left(deadline), SECOND));
    }
    (void) puts("This node is not in maintenance.");
    return 0;
}

int maintenance_verb(const Options *options) {
    auto_context Context context = { 0 };
    bool begins = str_eq(options->argument, "begin");
    Usec deadline = 0;
    Error err = { 0 };

    if (!begins && !str_eq(options->argument, "end"))
        return print_refusal(EX_USAGE, "say muster maintenance begin, or muster maintenance end");

    int status = asking_open(&context, options) ?: deadline_from(options, context.config, &deadline);
    if (status != EXIT_SUCCESS)
        return status;
    if (!context.config->cluster.type) {
        (void) puts("This machine is in no cluster, and may stop at any time.");
        return EXIT_SUCCESS;
    }
    return print_outcome(context_identify(&context, &err) ?: (begins ? begin : end)(&context, deadline, &err),
                         &err);
}
