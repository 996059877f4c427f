#include "steps/volumes/workers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/process.h"
#include "steps/volumes/attaching.h"
#include "volume/disk/scsi.h"
#include "volume/layout.h"
#include "volume/mount_table.h"

/* For what sends no event: a file that closes, an I/O error that passes, a controller that keeps quiet. */
#define RETRY_EVERY (2 * SECOND)
#define GATE_RESCAN_EVERY (10 * SECOND)
#define RESCAN_EVERY (30 * SECOND)

_Static_assert(sizeof(VolumeReport) <= PIPE_BUF, "a report must cross a pipe in one piece");

static Usec next_rescan(const Crew *crew) {
    return clock_now() + (crew->is_gate ? GATE_RESCAN_EVERY : RESCAN_EVERY);
}

int crew_start(Crew *crew, Step *step, bool is_gate, Error *err) {
    *crew = (Crew){
        .step = step,
        .is_gate = is_gate,
        .directory = path_join(step->paths.runtime, "volume-notes"),
        .monitor = monitor_new(),
        .next_retry = clock_now() + RETRY_EVERY,
    };
    crew->next_rescan = next_rescan(crew);
    FOR_EACH (volume, &step->config->volumes) {
        Tender *tender = APPEND(crew);
        *tender = (Tender){ .volume = volume, .pipe = -1, .due = true };
        STR_FORMAT(tender->report.detail, "looking for disk %s", volume->device);
    }
    return directory_make(crew->directory, 0755, err);
}

static void send_report(const VolumeReport *report, void *pipe) {
    (void) fd_write_all(*(int *) pipe, report, sizeof(*report));
}

static _Noreturn void tend_in_child(const Crew *crew, const Tender *tender, int pipe) {
    Tending tending = {
        .site = { .config = crew->step->config,
                  .volume = tender->volume,
                  .directory = crew->directory,
                  .systemd = crew->step->under_systemd ? systemd_new() : NULL,
                  .is_gate = crew->is_gate },
        .report = tender->report,
        .rescan = tender->rescan,
        .announce = send_report,
        .context = &pipe,
    };

    volume_attach_and_tend(crew->step, &tending);
    send_report(&tending.report, &pipe);
    _exit(EXIT_SUCCESS);
}

static void dispatch(const Crew *crew, Tender *tender) {
    int ends[2] = { -1, -1 };
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : process_fork();

    if (child == 0)
        tend_in_child(crew, tender, ends[1]);
    if (child < 0) {
        log_warning("cannot look at volume %s: %s", tender->volume->name, strerror(errno));
        close_fd(&ends[0]);
    }
    close_fd(&ends[1]);
    tender->child = MAX(child, 0);
    tender->pipe = ends[0];
    tender->due = tender->rescan = false;
}

static void receive(Crew *crew, Tender *tender) {
    VolumeReport report;

    if (read(tender->pipe, &report, sizeof(report)) == sizeof(report)) {
        if ((report.state == VOLUME_READY) != (tender->report.state == VOLUME_READY))
            FOR_EACH (inner, crew)
                inner->due = inner->due || volume_is_inside(inner->volume, tender->volume);
        tender->report = report;
        tender->reported = true;
        return;
    }
    close_fd(&tender->pipe);
    (void) waitpid(tender->child, NULL, 0);
    tender->child = 0;
    if (tender->report.state == VOLUME_PREPARING) /* it was killed */
        tender->report.state = VOLUME_WAITING;
}

/* Containers change the mount table all the time, and our own mounts do too. */
static void note_mount_changes(Crew *crew) {
    auto_mount_table MountTable table = { 0 };
    Error ignored;

    if (mount_table_read(&table, &ignored) < 0)
        return;
    FOR_EACH (tender, crew) {
        auto_mount_points MountPoints points = mount_points_of(tender->volume);
        VolumeState state = tender->report.state;

        FOR_EACH (point, &points)
            if (state != VOLUME_PREPARING &&
                (mount_at(&table, point->path) != NULL) != (state == VOLUME_READY))
                tender->due = true;
    }
}

/* A scan can take seconds. What it finds arrives as events. */
static void scan_in_background(Crew *crew) {
    if (crew->scanner > 0 && waitpid(crew->scanner, NULL, WNOHANG) == 0)
        return;
    crew->scanner = process_fork();
    if (crew->scanner == 0) {
        scsi_scan();
        _exit(EXIT_SUCCESS);
    }
}

static bool may_pass_unannounced(const Crew *crew, const Tender *tender) {
    return tender->report.state == VOLUME_WAITING && (crew->is_gate || !tender->report.absent);
}

static void note_timers(Crew *crew) {
    bool retry = clock_left(crew->next_retry) == 0, rescan = clock_left(crew->next_rescan) == 0, scan = false;

    FOR_EACH (tender, crew) {
        tender->due =
            tender->due || rescan || (retry && !tender->child && may_pass_unannounced(crew, tender));
        tender->rescan = tender->rescan || rescan;
        scan = scan || (rescan && tender->report.absent &&
                        (str_after(tender->volume->device, "/dev/") || tender->volume->device[0] != '/'));
    }
    if (scan)
        scan_in_background(crew);
    if (retry)
        crew->next_retry = clock_now() + RETRY_EVERY;
    if (rescan)
        crew->next_rescan = next_rescan(crew);
}

static void publish(const Crew *crew) {
    json_object *volumes = json_new_array();

    FOR_EACH (tender, crew) {
        json_object *row = json_append(volumes, json_new_object());
        const VolumeReport *report = &tender->report;
        auto_free char *detail = str_visible(report->detail);

        json_set_string(row, "name", tender->volume->name);
        json_set_string(row, "where", tender->volume->where);
        json_set_string(row, "device", tender->volume->device);
        json_set_string(row, "node", report->node[0] ? report->node : NULL);
        json_set_string(row, "state", volume_state_name(report->state));
        json_set_string(row, "detail", detail);
        json_set_bool(row, "required", tender->volume->required);
        json_set_u64(row, "size", report->size);
        json_set_u64(row, "hidden_entries", report->state == VOLUME_READY ? report->hidden_entries : 0);
    }
    step_set_facts(crew->step, volumes);
}

/* Once a volume has its disk, other disks are no news. */
static bool concerns(const MonitorNews *news, const Tender *tender) {
    const VolumeReport *report = &tender->report;
    bool has_its_disk = report->state == VOLUME_READY || report->state == VOLUME_PREPARING;

    return news->lost_events || (has_its_disk && report->node[0] ? strlist_has(&news->nodes, report->node)
                                                                 : news->nodes.count > 0);
}

void crew_turn(Crew *crew) {
    auto_free struct pollfd *fds = xcalloc(MONITOR_FDS + crew->count, sizeof(*fds));
    Usec wake = crew->next_rescan;

    monitor_fill(crew->monitor, fds);
    for (size_t i = 0; i < crew->count; i++) {
        Tender *tender = &crew->items[i];
        if (tender->due && !tender->child)
            dispatch(crew, tender);
        fds[MONITOR_FDS + i] = (struct pollfd){ tender->pipe, POLLIN };
        if (may_pass_unannounced(crew, tender))
            wake = MIN(wake, crew->next_retry);
    }
    (void) poll(fds, MONITOR_FDS + crew->count,
                (int) howmany(step_pause(crew->step, clock_left(wake)), MSEC));

    MonitorNews news = monitor_drain(crew->monitor, fds);
    for (size_t i = 0; i < crew->count; i++) {
        crew->items[i].due = crew->items[i].due || concerns(&news, &crew->items[i]);
        if (fds[MONITOR_FDS + i].revents)
            receive(crew, &crew->items[i]);
    }
    if (news.mounts)
        note_mount_changes(crew);
    strlist_clear(&news.nodes);
    note_timers(crew);

    /* Until hotplug has had its first look, what the volumes step said stands. */
    FOR_EACH (tender, crew)
        if (!crew->is_gate && !tender->reported)
            return;
    publish(crew);
}

/* A child stuck in the kernel cannot be waited for. */
void crew_clear(Crew *crew) {
    FOR_EACH (tender, crew) {
        if (tender->child)
            (void) kill(tender->child, SIGKILL);
        close_fd(&tender->pipe);
    }
    monitor_free(crew->monitor);
    free(crew->items);
    free(crew->directory);
    *crew = (Crew){ 0 };
}
