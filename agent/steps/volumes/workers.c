#include "steps/volumes/workers.h"

#include <fcntl.h>

#include "base/log.h"
#include "base/memory.h"
#include "steps/volumes/attaching.h"
#include "volume/disk/scsi.h"
#include "volume/identity.h"
#include "volume/layout.h"
#include "volume/mount_table.h"

/* For what sends no event: a file that closes, an I/O error that passes, a controller that keeps quiet. */
#define RETRY_EVERY (2 * SECOND)
#define GATE_RESCAN_EVERY (10 * SECOND)
#define RESCAN_EVERY (30 * SECOND)

_Static_assert(sizeof(VolumeReport) <= PIPE_BUF, "a report must cross a pipe in one piece");

static Usec next_rescan(const VolumeWorkers *workers) {
    return clock_now() + (workers->is_gate ? GATE_RESCAN_EVERY : RESCAN_EVERY);
}

int workers_start(VolumeWorkers *workers, Step *step, bool is_gate, Error *err) {
    *workers = (VolumeWorkers){
        .step = step,
        .is_gate = is_gate,
        .directory = path_join(step->paths.runtime, VOLUME_NOTES),
        .monitor = monitor_new(),
        .next_retry = clock_now() + RETRY_EVERY,
    };
    workers->next_rescan = next_rescan(workers);
    FOR_EACH (volume, &step->config->volumes) {
        VolumeWorker *worker = APPEND(workers);
        *worker = (VolumeWorker){ .volume = volume, .pipe = -1, .due = true };
        STR_FORMAT(worker->report.detail, "looking for disk %s", volume->device);
    }
    return directory_make(workers->directory, 0755, err);
}

static void send_report(const VolumeReport *report, void *pipe) {
    (void) fd_write_all(*(int *) pipe, report, sizeof(*report));
}

typedef struct Assignment {
    const VolumeWorkers *workers;
    const VolumeWorker *worker;
    int pipe;
} Assignment;

static int work(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    Assignment *assignment = argument;
    const VolumeWorkers *workers = assignment->workers;
    VolumeRun run = {
        .site = { .config = workers->step->config,
                  .volume = assignment->worker->volume,
                  .directory = workers->directory,
                  .state = workers->step->paths.state,
                  .systemd = workers->step->under_systemd ? systemd_new() : NULL,
                  .is_gate = workers->is_gate },
        .report = assignment->worker->report,
        .rescan = assignment->worker->rescan,
        .announce = send_report,
        .context = &assignment->pipe,
    };

    volume_attach_and_run(workers->step, &run);
    send_report(&run.report, &assignment->pipe);
    return 0;
}

static void dispatch(const VolumeWorkers *workers, VolumeWorker *worker) {
    int ends[2] = { -1, -1 };
    Error err;

    int r = pipe2(ends, O_CLOEXEC) < 0
                ? error_errno(&err, "cannot make a pipe")
                : child_start(&worker->child, work, &(Assignment){ workers, worker, ends[1] }, FOREVER, &err);
    if (r < 0) {
        log_warning("cannot look at volume %s: %s", worker->volume->name, err.text);
        close_fd(&ends[0]);
    }
    close_fd(&ends[1]);
    worker->pipe = ends[0];
    worker->due = worker->rescan = false;
}

static void receive(VolumeWorkers *workers, VolumeWorker *worker) {
    VolumeReport report;

    if (read(worker->pipe, &report, sizeof(report)) == sizeof(report)) {
        if ((report.state == VOLUME_READY) != (worker->report.state == VOLUME_READY))
            FOR_EACH (inner, workers)
                inner->due = inner->due || volume_is_inside(inner->volume, worker->volume);
        if (report.state == VOLUME_READY || report.absent)
            worker->setback[0] = '\0';
        else if (report.state == VOLUME_WAITING && worker->report.state == VOLUME_PREPARING)
            STR_COPY(worker->setback, report.detail);
        worker->report = report;
        worker->reported = true;
        return;
    }
    close_fd(&worker->pipe);
    child_stop(&worker->child);
    if (worker->report.state == VOLUME_PREPARING) /* it was killed */
        worker->report.state = VOLUME_WAITING;
}

/* Containers change the mount table all the time, and our own mounts do too. */
static void note_mount_changes(VolumeWorkers *workers) {
    auto_mount_table MountTable table = { 0 };
    Error ignored;

    if (mount_table_read(&table, &ignored) < 0)
        return;
    FOR_EACH (worker, workers) {
        auto_mount_points MountPoints points = mount_points_of(worker->volume);
        VolumeState state = worker->report.state;

        FOR_EACH (point, &points)
            if (state != VOLUME_PREPARING &&
                (mount_at(&table, point->path) != NULL) != (state == VOLUME_READY))
                worker->due = true;
    }
}

static int scan_controllers(UNUSED void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    scsi_scan();
    return 0;
}

/* A scan can take seconds. What it finds arrives as events. */
static void scan_in_background(Child *scanner) {
    if (child_is_started(scanner) && !child_has_ended(scanner))
        return;
    child_stop(scanner);
    (void) child_start(scanner, scan_controllers, NULL, FOREVER, &(Error){ 0 });
}

static bool may_pass_unannounced(const VolumeWorkers *workers, const VolumeWorker *worker) {
    return worker->report.state == VOLUME_WAITING && (workers->is_gate || !worker->report.absent);
}

static void note_timers(VolumeWorkers *workers) {
    bool retry = clock_left(workers->next_retry) == 0, rescan = clock_left(workers->next_rescan) == 0,
         scan = false;

    FOR_EACH (worker, workers) {
        worker->due = worker->due || rescan ||
                      (retry && !child_is_started(&worker->child) && may_pass_unannounced(workers, worker));
        worker->rescan = worker->rescan || rescan;

        bool lacks_disks = worker->report.absent || worker->report.degraded ||
                           (worker->volume->raid && worker->report.state != VOLUME_READY);
        scan = scan || (rescan && lacks_disks &&
                        (str_after(worker->volume->device, "/dev/") || worker->volume->device[0] != '/'));
    }
    if (scan)
        scan_in_background(&workers->scanner);
    if (retry)
        workers->next_retry = clock_now() + RETRY_EVERY;
    if (rescan)
        workers->next_rescan = next_rescan(workers);
}

static void publish(const VolumeWorkers *workers) {
    json_object *volumes = json_new_array();

    FOR_EACH (worker, workers) {
        json_object *row = json_append(volumes, json_new_object());
        const VolumeReport *report = &worker->report;
        auto_free char *detail = str_visible(report->detail);

        json_set_string(row, "name", worker->volume->name);
        json_set_string(row, "where", worker->volume->where);
        json_set_string(row, "device", worker->volume->device);
        json_set_string(row, "node", report->node[0] ? report->node : NULL);
        json_set_string(row, "state",
                        report->state == VOLUME_READY && report->degraded ? "degraded"
                                                                          : volume_state_name(report->state));
        json_set_string(row, "detail", detail);
        json_set_bool(row, "required", worker->volume->required);
        json_set_u64(row, "size", report->size);
        json_set_u64(row, "hidden_entries", report->state == VOLUME_READY ? report->hidden_entries : 0);
    }
    step_set_facts(workers->step, volumes);
}

/* Once a volume has its disk, other disks are no news, unless it has layers. */
static bool concerns(const MonitorNews *news, const VolumeWorker *worker) {
    const VolumeReport *report = &worker->report;
    bool has_its_disk = (report->state == VOLUME_READY || report->state == VOLUME_PREPARING) &&
                        !worker->volume->raid && !worker->volume->encrypt;

    return news->lost_events || (has_its_disk && report->node[0] ? strlist_has(&news->nodes, report->node)
                                                                 : news->nodes.count > 0);
}

void workers_poll(VolumeWorkers *workers) {
    auto_free struct pollfd *fds = xcalloc(MONITOR_FDS + workers->count, sizeof(*fds));
    Usec wake = workers->next_rescan;

    monitor_fill(workers->monitor, fds);
    for (size_t i = 0; i < workers->count; i++) {
        VolumeWorker *worker = &workers->items[i];
        if (worker->due && !child_is_started(&worker->child))
            dispatch(workers, worker);
        fds[MONITOR_FDS + i] = (struct pollfd){ worker->pipe, POLLIN };
        if (may_pass_unannounced(workers, worker))
            wake = MIN(wake, workers->next_retry);
    }
    (void) poll(fds, MONITOR_FDS + workers->count,
                (int) howmany(step_pause(workers->step, clock_left(wake)), MSEC));

    MonitorNews news = monitor_drain(workers->monitor, fds);
    for (size_t i = 0; i < workers->count; i++) {
        workers->items[i].due = workers->items[i].due || concerns(&news, &workers->items[i]);
        if (fds[MONITOR_FDS + i].revents)
            receive(workers, &workers->items[i]);
    }
    if (news.mounts)
        note_mount_changes(workers);
    strlist_clear(&news.nodes);
    note_timers(workers);

    /* Until hotplug has had its first look, what the volumes step said stands. */
    FOR_EACH (worker, workers)
        if (!workers->is_gate && !worker->reported)
            return;
    publish(workers);
}

void workers_clear(VolumeWorkers *workers) {
    FOR_EACH (worker, workers) {
        child_stop(&worker->child);
        close_fd(&worker->pipe);
    }
    child_stop(&workers->scanner);
    monitor_free(workers->monitor);
    free(workers->items);
    free(workers->directory);
    *workers = (VolumeWorkers){ 0 };
}
