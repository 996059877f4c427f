#include "base/log.h"
#include "steps/cluster/no_cluster.h"
#include "steps/steps.h"
#include "steps/volumes/hold.h"
#include "steps/volumes/workers.h"

/* An optional volume whose disk is there is finished first, so that it is in place for the units after us. */
static bool holds_up(const Step *step, const VolumeWorker *worker) {
    if (worker->volume->required)
        return worker->report.state != VOLUME_READY;
    return clock_left(step->node.deadline) > 0 &&
           (!worker->reported || worker->report.state == VOLUME_PREPARING ||
            (worker->report.state == VOLUME_WAITING && !worker->report.absent &&
             (worker->due || child_is_started(&worker->child))));
}

static int open_gate(Step *step, const char *text) {
    Error err;

    if (step->under_systemd && no_cluster_settle(step, &err) < 0)
        return step_fail(step, &err);
    return step_succeed(step, "%s", text);
}

static int succeed(Step *step, const VolumeWorkers *workers) {
    auto_strlist StrList parts = { 0 };

    FOR_EACH (worker, workers) {
        if (worker->report.state == VOLUME_READY)
            strlist_addf(&parts, "%s is %s%s%s", worker->volume->name,
                         worker->volume->where ? "mounted at " : "in use as swap",
                         worker->volume->where ?: "", worker->report.degraded ? ", but degraded" : "");
        else
            strlist_addf(&parts, "%s (optional) is not mounted", worker->volume->name);
    }

    auto_free char *text = strlist_join(&parts, "; ");
    return open_gate(step, text);
}

typedef struct Holdup {
    const VolumeWorker *refused;
    size_t count;
    bool waiting, preparing;
    char text[ERROR_TEXT_MAX];
} Holdup;

/* Every wait is spelled out. Several volumes that are being prepared are only named. */
static Holdup find_holdup(const Step *step, const VolumeWorkers *workers) {
    auto_strlist StrList parts = { 0 };
    auto_strlist StrList busy = { 0 };
    const VolumeWorker *last_busy = NULL;
    Holdup holdup = { 0 };

    FOR_EACH (worker, workers) {
        if (!holds_up(step, worker))
            continue;
        holdup.count++;
        if (worker->report.state == VOLUME_REFUSED && !holdup.refused)
            holdup.refused = worker;
        holdup.preparing = holdup.preparing || worker->report.state == VOLUME_PREPARING;
        if (worker->reported && worker->report.state == VOLUME_WAITING) {
            holdup.waiting = true;
            strlist_addf(&parts, "volume %s: %s", worker->volume->name, worker->report.detail);
        } else if (worker->setback[0])
            strlist_addf(&parts, "volume %s: %s; before that, %s", worker->volume->name,
                         worker->report.detail, worker->setback);
        else {
            last_busy = worker;
            strlist_add(&busy, worker->volume->name);
        }
    }

    auto_free char *names = strlist_join(&busy, ", ");
    if (busy.count > 1)
        strlist_addf(&parts, "preparing volumes %s", names);
    else if (last_busy)
        strlist_addf(&parts, "volume %s: %s", names, last_busy->report.detail);
    auto_free char *text = strlist_join(&parts, "; ");
    STR_COPY(holdup.text, text);
    return holdup;
}

static int await_volumes(Step *step, VolumeWorkers *workers) {
    bool succeeded_before = step->record.state == STEP_DONE;
    int status = EXIT_SUCCESS;
    Error err;

    for (;;) {
        workers_poll(workers);
        Holdup holdup = find_holdup(step, workers);
        if (holdup.count == 0)
            return succeed(step, workers);
        if (holdup.refused) {
            error_write(&err, true, "volume %s: %s", holdup.refused->volume->name,
                        holdup.refused->report.detail);
            status = step_fail(step, &err);
        } else
            step_progress(step, "%s", holdup.text);

        /* After a disk has gone, stay: the units that wait for its return keep their jobs. */
        if (step_overdue(step) && succeeded_before && holdup.waiting) {
            error_write(&err, false, "%s", holdup.text);
            (void) step_fail(step, &err);
        }
        if (step_overdue(step) && !succeeded_before)
            status = step_time_out(step);

        /* The failure is on record; ending now would only cut a check or a format short. */
        if (status != EXIT_SUCCESS && !holdup.preparing)
            return status;
    }
}

int volumes_step(Step *step) {
    auto_systemd Systemd *systemd = step->under_systemd ? systemd_new() : NULL;
    auto_workers VolumeWorkers workers = { 0 };
    Error err;

    if (systemd && hold_install(step, systemd, &err) < 0)
        return step_fail(step, &err);
    if (step->config->volumes.count == 0) {
        step_set_facts(step, json_new_array());
        return open_gate(step, "no volumes are configured");
    }
    return workers_start(&workers, step, true, &err) < 0 ? step_fail(step, &err)
                                                         : await_volumes(step, &workers);
}
