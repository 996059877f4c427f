#include "steps/table.h"

#include "engine/damage.h"
#include "steps/cluster/fresh_start.h"
#include "steps/cluster/leave.h"
#include "steps/cluster/no_cluster.h"
#include "steps/steps.h"

const StepKind step_kinds[STEP_KIND_COUNT] = {
    { "config", config_step, .gates_readiness = true },
    { "volumes", volumes_step, .after = "config", .gates_readiness = true },
    { "hotplug", hotplug_step, .after = "volumes" },
    { "cluster", cluster_step, .after = "volumes", .gates_readiness = true, .starts_engines = true },
    { "joined", joined_step, .after = "volumes", .systemd_only = true },
    { "signal", signal_step, .gates_readiness = true },
};

const StepKind *step_kind_find(const char *name) {
    for (size_t i = 0; i < STEP_KIND_COUNT; i++)
        if (str_eq(step_kinds[i].name, name))
            return &step_kinds[i];
    return NULL;
}

int step_kind_run(const StepKind *kind, Step *step) {
    Error err;

    if (kind->after && step_load(step, false, &err) < 0)
        return step_fail(step, &err);
    return kind->run(step);
}

int steps_forget_boot(const Paths *paths, Error *err) {
    static const char *const files[] = { "node.json",     "sources",   "report.txt",
                                         NO_CLUSTER_FILE, DAMAGE_FILE, FRESH_START_FILE };
    int r = 0;

    for (size_t i = 0; r >= 0 && i < STEP_KIND_COUNT; i++)
        r = record_remove(paths->runtime, step_kinds[i].name, err);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(files); i++) {
        auto_free char *path = path_join(paths->runtime, files[i]);
        r = file_remove(path, err);
    }
    return r < 0 ? r : leave_forget_withdrawal(paths, err);
}
