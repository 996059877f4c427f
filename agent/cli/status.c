#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/timeline.h"
#include "cli/verbs.h"
#include "io/systemd.h"
#include "steps/cluster/fresh_start.h"
#include "steps/cluster/leave.h"
#include "steps/cluster/reconfigure.h"
#include "steps/cluster/status.h"
#include "steps/run/runtime.h"
#include "steps/table.h"

#define FRAME_TIME (200 * MSEC)

static void set_seconds(json_object *object, const char *key, Usec span) {
    auto_free char *text = str_printf("%" PRIu64 ".%03" PRIu64, span / SECOND, span % SECOND / MSEC);

    json_set(object, key, json_object_new_double_s((double) span / (double) SECOND, text));
}

static DurationText seconds_text(json_object *object, const char *key) {
    return duration_text(
        (Usec) (json_object_get_double(json_object_object_get(object, key)) * (double) SECOND));
}

static void add_step(json_object *status, const char *name, const StepRecord *record, bool left) {
    json_object *step = json_append(json_get_array(status, "steps"), json_new_object());

    json_set_string(step, "step", name);
    json_set_string(step, "state", left ? "left" : step_state_name(record->state));
    json_set_string(step, "detail", record->detail);
    if (record->state == STEP_PENDING)
        json_set(step, "seconds", NULL);
    else
        set_seconds(step, "seconds", (record->finished ?: clock_now()) - record->started);
}

static json_object *facts_of(const Paths *paths, const char *step) {
    auto_record StepRecord record = { 0 };

    record_read(paths->runtime, step, &record);
    return TAKE(record.facts);
}

/* Early in a boot, as while the network comes up, the units are queued but none has run. */
static bool has_begun(const Paths *paths) {
    auto_systemd Systemd *systemd = systemd_new();

    return access(paths->runtime, F_OK) == 0 ||
           (systemd_runs_the_steps(paths) && systemd_has_job(systemd, READY_TARGET, &(Error){ 0 }) > 0);
}

/* To the other steps, a node that was told to leave has failed: it must not be taken for a member. True if
 * so. */
static bool read_step(const Paths *paths, const char *name, StepRecord *record) {
    bool is_cluster = str_eq(name, "cluster"), starts_afresh = is_cluster && fresh_start_is_pending(paths);

    record_read(paths->runtime, name, record);
    if (starts_afresh && record->state == STEP_FAILED) {
        record->state = STEP_WORKING;
        STR_COPY(record->detail, FRESH_START_DETAIL);
    }
    return is_cluster && !starts_afresh &&
           cluster_status_from_json(record->facts).departure == DEPARTURE_LEFT && !leave_is_withdrawal(paths);
}

static const char *overall_state(const Paths *paths, json_object *status) {
    bool failed = false, done = true, left = false;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++) {
        auto_record StepRecord record = { 0 };
        if (!step_kinds[i].gates_readiness)
            continue;
        bool has_left = read_step(paths, step_kinds[i].name, &record);
        add_step(status, step_kinds[i].name, &record, has_left);
        left |= has_left;
        failed |= record.state == STEP_FAILED && !has_left;
        done &= record.state == STEP_DONE;
    }

    auto_json json_object *config = facts_of(paths, "config");
    if (failed)
        return "failed";
    if (left)
        return "left";
    if (supervisor_has_ended(paths) || !has_begun(paths))
        return "stopped";
    if (config && !json_get_bool(config, "configured"))
        return "unconfigured";
    return done ? "ready" : "working";
}

static json_object *gather(const Paths *paths) {
    json_object *status = json_new_object();
    auto_node Node node = { 0 };

    (void) node_load(paths->runtime, &node, &(Error){ 0 });
    json_set(status, "state", NULL);
    json_set_string(status, "node", node.id);
    json_set_string(status, "platform", node.platform);
    json_set(status, "seconds_left", NULL);
    json_set(status, "steps", json_new_array());

    const char *state = overall_state(paths, status);
    json_set_string(status, "state", state);
    json_set(status, "volumes", facts_of(paths, "hotplug") ?: facts_of(paths, "volumes") ?: json_new_array());
    cluster_status_add_ages(json_set(status, "cluster", facts_of(paths, "cluster")), time(NULL));

    ClusterStatus cluster = cluster_status_from_json(json_get_object(status, "cluster"));
    if (str_eq(state, "working") && !cluster.was_ready && node.deadline != FOREVER &&
        clock_left(node.deadline) > 0)
        set_seconds(status, "seconds_left", clock_left(node.deadline));

    Error change;
    json_set_string(status, "restart_due",
                    cluster.live && reconfigure_is_due(paths, NULL, &change) ? change.text : NULL);
    json_set(status, "signal", facts_of(paths, "signal"));
    return status;
}

/* Its record outlives it. */
static bool cluster_step_is_stopped(const Paths *paths) {
    auto_systemd Systemd *systemd = systemd_new();
    auto_free char *state = NULL;

    if (!systemd_runs_the_steps(paths))
        return supervisor_has_ended(paths);
    return systemd_get_string(systemd, "muster-cluster.service", "Unit", "ActiveState", &state,
                              &(Error){ 0 }) >= 0 &&
           STR_IN(state, "inactive", "failed");
}

static void print_voters(const ClusterStatus *cluster) {
    if (cluster->voters_up >= cluster->voters)
        printf(", %" PRIu64 " of %" PRIu64 " voters", cluster->voters, cluster->size);
    else if (cluster->voters_up > 0)
        printf(", only %" PRIu64 " of its %" PRIu64 " voters up", cluster->voters_up, cluster->voters);
    else
        printf(", %" PRIu64 " voters of unknown health", cluster->voters);
}

static void print_cluster(const ClusterStatus *cluster, const Paths *paths) {
    printf("\n%s cluster %s (id %s): member %s at %s", cluster->type, cluster->name, cluster->cluster_id,
           cluster->member_id, cluster->address);
    if (cluster_step_is_stopped(paths)) {
        printf(
            "\nthe cluster step is not running, so the cluster's state is not known; see muster members\n");
        return;
    }
    if (cluster->voters > 0)
        print_voters(cluster);
    printf("\n");
    if (cluster->concern)
        printf("%s\n", cluster->concern);
    if (cluster->turn_holder && !(cluster->turn && strstr(cluster->turn, "holds the turn")))
        printf(TURN_IS_HELD "\n", cluster->turn_holder, cluster->turn_purpose);
    if (cluster->turn)
        printf("%s\n", cluster->turn);
    if (cluster->alarm && !(cluster->concern && strstr(cluster->concern, cluster->alarm)))
        printf("writes are refused under the alarm %s\n", cluster->alarm);
    if (cluster->certificate_problem)
        printf("its certificate needs attention: %s\n", cluster->certificate_problem);
    if (cluster->snapshot_problem)
        printf("its snapshots need attention: %s\n", cluster->snapshot_problem);
    if (cluster->set_aside > 0)
        printf("copies of data set aside: %" PRIu64 "\n", cluster->set_aside);
}

static char *headline_of(json_object *status) {
    const char *state = json_get_string(status, "state"), *node = json_get_string(status, "node") ?: "muster";
    ClusterStatus cluster = cluster_status_from_json(json_get_object(status, "cluster"));

    if (str_eq(state, "ready") && cluster.health == HEALTH_DEGRADED)
        return str_printf("%s: ready, but the cluster is degraded", node);
    if (json_object_object_get(status, "seconds_left"))
        return str_printf("%s: %s, %s left", node, state, seconds_text(status, "seconds_left").text);
    return str_printf("%s: %s%s", node, state,
                      str_eq(state, "stopped") ? " (start it with muster up or muster run)" : "");
}

/* `timeline` is NULL unless this goes to a terminal. */
static void print_status(json_object *status, const Timeline *timeline, const Paths *paths) {
    const char *state = json_get_string(status, "state");
    json_object *steps = json_get_array(status, "steps"), *volumes = json_get_array(status, "volumes");
    auto_free char *headline = headline_of(status);

    (void) puts(headline);
    if (str_eq(state, "unconfigured") || str_eq(state, "stopped"))
        return;

    JSON_FOR_EACH (step, steps)
        if (json_object_object_get(step, "seconds"))
            json_set_string(step, "time", seconds_text(step, "seconds").text);
    printf("\n");
    if (timeline)
        timeline_print(timeline, steps, paths->runtime);
    else
        print_table(steps, "step state time detail");

    if (json_count(volumes) > 0) {
        printf("\n");
        print_table(volumes, "name where device state detail");
    }
    ClusterStatus cluster = cluster_status_from_json(json_get_object(status, "cluster"));
    if (cluster.member_id)
        print_cluster(&cluster, paths);
    if (json_get_string(status, "restart_due"))
        (void) puts(json_get_string(status, "restart_due"));
}

static int exit_status(const char *state) {
    if (str_eq(state, "ready") || str_eq(state, "unconfigured"))
        return EXIT_SUCCESS;
    return STR_IN(state, "failed", "left") ? EXIT_FAILURE : EXIT_STILL_WORKING;
}

static void warn_of_other_configuration(const Paths *paths, const char *config_file) {
    auto_sources Sources sources = { 0 };
    Error err;

    if (config_file && boot_sources_load(paths, &sources, &err) >= 0 &&
        context_check_reads(&sources, config_file, &err) < 0)
        log_warning("%s", err.text);
}

int status_verb(const Options *options) {
    Timeline timeline;
    bool drawn = timeline_open(&timeline) && !options->json;

    for (;;) {
        /* Found anew each time: a `muster run` may start while this waits. */
        auto_paths Paths paths = paths_find_active();
        auto_fd int watch = options->wait ? records_watch(paths.runtime) : -1;
        auto_json json_object *status = gather(&paths);
        int result = exit_status(json_get_string(status, "state"));

        if (options->wait && result == EXIT_STILL_WORKING) {
            auto_free char *headline = headline_of(status);
            if (drawn)
                timeline_draw_frame(&timeline, headline, json_get_array(status, "steps"), paths.runtime);
            records_wait(watch, drawn ? FRAME_TIME : SECOND);
            continue;
        }
        timeline_erase_frame(&timeline);
        warn_of_other_configuration(&paths, options->config);
        if (options->json)
            print_json(status);
        else
            print_status(status, drawn ? &timeline : NULL, &paths);
        return result;
    }
}
