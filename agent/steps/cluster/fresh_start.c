#include "steps/cluster/fresh_start.h"

#include "base/files.h"
#include "steps/cluster/leave.h"

int fresh_start_order(const Paths *paths, Error *err) {
    auto_free char *path = path_join(paths->runtime, FRESH_START_FILE);

    int r = leave_cancel(paths, err);
    if (r >= 0 && record_state(paths->runtime, "cluster") != STEP_PENDING)
        r = file_write(path, "", 0, 0644, WRITE_VOLATILE, err);
    return r;
}

bool fresh_start_is_pending(const Paths *paths) {
    auto_free char *path = path_join(paths->runtime, FRESH_START_FILE);

    return access(path, F_OK) == 0;
}

bool fresh_start_take(Step *step) {
    auto_free char *path = path_join(step->paths.runtime, FRESH_START_FILE);

    if (access(path, F_OK) < 0)
        return false;
    if (step->record.state == STEP_FAILED)
        step_resume(step, FRESH_START_DETAIL);
    (void) file_remove(path, &(Error){ 0 });
    return true;
}
