/* The entry points of the units. */
#include "cli/output.h"
#include "cli/verbs.h"
#include "engine/kubernetes/relay.h"
#include "engine/launch.h"
#include "steps/steps.h"
#include "steps/table.h"
#include "steps/volumes/hold.h"

int step_verb(const Options *options) {
    const StepKind *kind = step_kind_find(options->argument);
    Error err;

    if (!kind)
        return print_refusal(EX_USAGE, "there is no step %s", options->argument ?: "");

    auto_step Step *step = step_new(kind->name, paths_find(false));
    step->under_systemd = true;
    step->config_file = options->config;
    if (paths_make(&step->paths, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    return step_kind_run(kind, step);
}

int engine_verb(const Options *options) {
    auto_paths Paths paths = paths_find(false);
    Error err;

    (void) launch_exec(paths.runtime, options->argument ?: "", &err);
    return print_failure(&err, EXIT_FAILURE);
}

int relay_verb(const Options *options) {
    Error err;

    (void) relay_serve(options->argument ?: "", &err);
    return print_failure(&err, EXIT_FAILURE);
}

int hold_verb(const Options *options) {
    auto_systemd Systemd *systemd = systemd_new();
    Error err;

    if (str_eq(options->argument, "begin"))
        return hold_begin(systemd, &err) < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
    if (!str_eq(options->argument, "end"))
        return print_refusal(EX_USAGE, "expected begin or end");

    auto_step Step *step = step_new("hold", paths_find(false));
    return hold_end(step, systemd, &err) < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

int guard_verb(const Options *options) {
    auto_step Step *step = step_new("guard", paths_find(false));

    return guard_engine(step, options->argument ?: "");
}
