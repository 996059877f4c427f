/* A gate apart from the cluster loop, so that restarting the loop does not restart what waited for it. */
#include "steps/steps.h"

int joined_step(Step *step) {
    auto_fd int watch = records_watch(step->paths.runtime);
    auto_record StepRecord cluster = { 0 };

    for (;;) {
        record_read(step->paths.runtime, "cluster", &cluster);
        if (cluster.state == STEP_DONE)
            return step_succeed(step, "muster-cluster.service is ready");
        if (cluster.state == STEP_FAILED && step->record.state != STEP_FAILED) {
            Error cause;
            error_write(&cause, false, "the cluster step failed: %s", cluster.detail);
            return step_fail(step, &cause);
        }

        step_progress(step, "waiting for muster-cluster.service to report membership");
        if (step_overdue(step))
            return step_time_out(step);
        records_wait(watch, step_pause(step, MINUTE));
    }
}
