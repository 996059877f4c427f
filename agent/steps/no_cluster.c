#include "steps/no_cluster.h"

#include "base/files.h"

/* A skipped unit satisfies Requires= and After=, but is not active, which is what Require= waits for. */
static bool units_are_needed(const Config *config) {
    return config->cluster.type || config->node.health_port ||
           strlist_has(&config->node.require, "muster-joined.service");
}

int no_cluster_settle(const Step *step, Error *err) {
    auto_free char *path = path_join(step->paths.runtime, NO_CLUSTER_FILE);
    Usec now = clock_now();
    const StepRecord record = { STEP_DONE, NO_CLUSTER_DETAIL, .started = now, .finished = now };

    /* If either write fails, the units merely run. */
    if (!units_are_needed(step->config) && record_write(step->paths.runtime, "cluster", &record, err) >= 0 &&
        file_write(path, "", 0, 0644, WRITE_VOLATILE, err) >= 0)
        return 0;
    return file_remove(path, err);
}
