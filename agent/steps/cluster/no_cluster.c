#include "steps/cluster/no_cluster.h"

#include "base/files.h"

int no_cluster_settle(const Step *step, Error *err) {
    auto_free char *path = path_join(step->paths.runtime, NO_CLUSTER_FILE);
    bool has_work = step->config->cluster.type || step->config->node.health_port;
    Usec now = clock_now();
    const StepRecord record = { STEP_DONE, NO_CLUSTER_DETAIL, .started = now, .finished = now };

    /* If either write fails, the unit merely runs. */
    if (!has_work && record_write(step->paths.runtime, "cluster", &record, err) >= 0 &&
        file_write(path, "", 0, 0644, WRITE_VOLATILE, err) >= 0)
        return 0;
    return file_remove(path, err);
}
