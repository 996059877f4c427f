#include "base/log.h"
#include "base/memory.h"
#include "steps/steps.h"
#include "steps/volumes/workers.h"

int hotplug_step(Step *step) {
    auto_workers VolumeWorkers workers = { 0 };
    auto_strlist StrList said = { 0 };
    Error err;

    if (step->config->volumes.count == 0) {
        step_set_facts(step, NULL);
        return step_succeed(step, "no volumes to watch");
    }
    if (workers_start(&workers, step, false, &err) < 0)
        return step_fail(step, &err);
    FOR_EACH (worker, &workers)
        strlist_add(&said, worker->report.detail);
    (void) step_succeed(step, "watching for disks that come, go or grow");

    for (;;) {
        workers_poll(&workers);
        for (size_t i = 0; i < said.count; i++) {
            const VolumeWorker *worker = &workers.items[i];
            if (str_eq(said.items[i], worker->report.detail))
                continue;
            str_replace(&said.items[i], worker->report.detail);
            bool refused = worker->report.state == VOLUME_REFUSED;
            log_event(refused                   ? LOG_ERR
                      : worker->report.degraded ? LOG_WARNING
                                                : LOG_INFO,
                      refused ? EVENT_VOLUME_REFUSED : NULL, "volume %s: %s", worker->volume->name,
                      worker->report.detail);
        }
    }
}
