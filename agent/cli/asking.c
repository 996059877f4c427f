#include "cli/asking.h"

#include <stdio.h>
#include <sysexits.h>

#include "base/random.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "steps/run/runtime.h"
#include "steps/step.h"

#define LONGEST_TIMEOUT (24 * HOUR * 365)

int deadline_from(const Options *options, const Config *config, Usec *ret) {
    Usec timeout = config->node.timeout;

    if (options->timeout && (!duration_parse(options->timeout, &timeout) || timeout > LONGEST_TIMEOUT))
        return print_refusal(EX_USAGE, "--timeout takes a time of up to 365d, such as 90s or 2h, not %s",
                             options->timeout);
    *ret = clock_now() + timeout;
    return EXIT_SUCCESS;
}

int asking_open(Context *context, const Options *options) {
    auto_sources Sources sources = { 0 };
    Error err;

    context->paths = paths_find_active();
    int r = boot_sources_load(&context->paths, &sources, &err);
    if (r == -ENOENT || supervisor_has_ended(&context->paths))
        return print_refusal(EXIT_FAILURE, "muster is not running on this machine");
    if (r == -EACCES)
        return print_refusal(EXIT_FAILURE, "this needs root");
    if (r < 0 || context_check_reads(&sources, options->config, &err) < 0 ||
        config_parse(&sources, &context->config, &err) < 0)
        return print_config_failure(&err);
    return EXIT_SUCCESS;
}

static int await_answer(const Context *context, Request *request, Usec deadline, Error *err) {
    const char *runtime = context->paths.runtime;
    auto_fd int watch = records_watch(runtime);
    auto_record StepRecord cluster = { 0 };
    auto_free char *said = NULL;
    Usec began = clock_now();

    request->id = random_u64() >> 1;
    int r = request_write(runtime, request, err);
    while (r >= 0) {
        Request seen = request_read(runtime, request->purpose);
        record_read(runtime, "cluster", &cluster);
        if (seen.state == REQUEST_MET)
            return 0;
        if (seen.state == REQUEST_REFUSED)
            return error_set(err, -EPERM, "%s", seen.detail);
        if (seen.state == REQUEST_NONE || supervisor_has_ended(&context->paths))
            return error_set(err, -ECANCELED, "the request has been withdrawn, or muster has stopped");
        if (seen.state == REQUEST_BEGUN && cluster.state == STEP_FAILED && cluster.finished > began)
            return error_set(err, -EIO, "%s has not come back: %s", context->config->cluster.type,
                             cluster.detail);
        if (clock_left(deadline) == 0)
            return error_set(err, -ETIMEDOUT, "the time is up: %s",
                             seen.detail[0] ? seen.detail
                                            : "the cluster step has not answered; if muster has been "
                                              "upgraded, restart muster-cluster.service");
        print_progress(seen.detail, &said);
        records_wait(watch, MIN(clock_left(deadline), SECOND));
    }
    return r;
}

int asking_await(const Context *context, Request *request, Usec deadline, Error *err) {
    progress_show("waiting for the turn");
    int r = await_answer(context, request, deadline, err);
    progress_end();
    return r;
}

int print_outcome(int result, const Error *err) {
    return result >= 0 ? EXIT_SUCCESS
                       : print_failure(err, result == -ETIMEDOUT ? EXIT_STILL_WORKING : EXIT_FAILURE);
}
