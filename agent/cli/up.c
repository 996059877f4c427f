#include <stdio.h>

#include "base/log.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/units.h"
#include "cli/verbs.h"
#include "steps/cluster/leave.h"
#include "steps/config/sources.h"
#include "steps/run/runtime.h"
#include "steps/step.h"
#include "steps/table.h"

static int read_afresh(const Paths *paths, const char *config_file, Config **ret, Error *err) {
    auto_sources Sources sources = { 0 };

    int r = sources_gather_offline(paths, NULL, &sources, err);
    if (r < 0)
        return r;

    auto_config Config *known = config_salvage(&sources);
    r = sources_fetch_user_data(known, &sources, err);
    if (r < 0 && err->permanent)
        return r;
    if (r < 0 && r != -ENOMEDIUM)
        log_warning("%s; going by the user data of this boot", err->text);
    if (context_check_reads(&sources, config_file, err) < 0)
        return error_permanent(
            err, -EINVAL, "%s; the units read " MUSTER_SYSCONFDIR "/muster/muster.conf, so copy it there",
            err->text);
    return sources_check(&sources, ret, err);
}

/* A failed step starts over too: running this again is how one says that its cause has been dealt with. */
static bool is_in_effect(const Paths *paths, const Config *config) {
    auto_sources Sources sources = { 0 };
    auto_config Config *current = NULL;
    Error ignored;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++)
        if (step_kinds[i].gates_readiness && record_state(paths->runtime, step_kinds[i].name) == STEP_FAILED)
            return false;
    if (boot_sources_load(paths, &sources, &ignored) < 0 || config_parse(&sources, &current, &ignored) < 0)
        return false;

    auto_free char *before = config_print(current, true);
    auto_free char *after = config_print(config, true);
    return str_eq(before, after);
}

static int stop_steps(Systemd *systemd, const Paths *paths, Error *err) {
    int r = units_stop_steps(systemd, err);

    if (r >= 0)
        r = leave_cancel(paths, err);
    return r < 0 ? r : steps_forget_boot(paths, err);
}

int up_verb(const Options *options) {
    auto_paths Paths paths = paths_find(false);
    auto_systemd Systemd *systemd = systemd_new();
    auto_config Config *config = NULL;
    Error err = { 0 };

    if (!systemd_runs_the_steps(&paths) || geteuid() != 0)
        return print_refusal(
            EXIT_FAILURE,
            "muster up needs root, and systemd running muster's units; elsewhere use muster run");
    if (read_afresh(&paths, options->config, &config, &err) < 0)
        return print_config_failure(&err);

    /* Nothing waits for a job to start, so this is safe from within another unit's start. */
    bool unchanged = is_in_effect(&paths, config);
    if ((!unchanged && stop_steps(systemd, &paths, &err) < 0) ||
        systemd_queue(systemd, "StartUnit", READY_TARGET, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    (void) puts(unchanged ? "The configuration is unchanged."
                          : "Started. Follow it with: muster status --wait");
    return EXIT_SUCCESS;
}
