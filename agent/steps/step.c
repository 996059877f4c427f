#include "steps/step.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/systemd.h"

Step *step_new(const char *name, Paths paths) {
    Step *step = NEW(Step);

    *step = (Step){ .name = name, .paths = paths, .supervisor = -1 };
    log_set_step(name);
    record_read(paths.runtime, name, &step->record);
    step->record.started = step->record.started ?: clock_now();
    step->late = step->record.state == STEP_FAILED || step->record.state == STEP_WORKING;
    return step;
}

void step_free(Step *step) {
    if (!step)
        return;
    paths_clear(&step->paths);
    config_free(step->config);
    node_clear(&step->node);
    record_clear(&step->record);
    free(step->progress);
    free(step);
}

static char *saved_path(const Paths *paths) {
    return path_join(paths->runtime, "sources");
}

int boot_sources_save(const Paths *paths, const Sources *sources, Error *err) {
    auto_free char *path = saved_path(paths);

    return sources_save(sources, path, err);
}

int boot_sources_load(const Paths *paths, Sources *sources, Error *err) {
    auto_free char *path = saved_path(paths);

    return sources_load(sources, path, err);
}

int step_load(Step *step, bool salvage, Error *err) {
    auto_sources Sources sources = { 0 };
    Config *config = NULL;

    int r = node_load(step->paths.runtime, &step->node, err);
    if (r >= 0)
        r = boot_sources_load(&step->paths, &sources, err);
    if (r < 0)
        return error_wrap(err, r, "the config step has not run");

    if (salvage)
        config = config_salvage(&sources);
    else if ((r = config_parse(&sources, &config, err)) < 0)
        return r;
    config_free(step->config);
    step->config = config;
    return 0;
}

static void save_record(const Step *step) {
    Error err;

    if (record_write(step->paths.runtime, step->name, &step->record, &err) < 0)
        log_warning("%s", err.text);
}

/* False if nothing changed. */
static bool publish(Step *step, StepState state, const char *detail) {
    StepRecord *record = &step->record;
    auto_free char *line = str_visible(detail);
    char text[sizeof(record->detail)];

    STR_COPY(text, line);
    (void) sd_notifyf(0, "%sSTATUS=%s", state == STEP_DONE ? "READY=1\n" : "", line);
    if (record->state == state && str_eq(record->detail, text))
        return false;

    if (record->state != state)
        record->finished = state == STEP_WORKING ? 0 : clock_now();
    record->state = state;
    STR_COPY(record->detail, text);
    save_record(step);
    return true;
}

void step_progress(Step *step, const char *format, ...) {
    va_list args;

    va_start(args, format);
    auto_free char *text = str_vprintf(format, args);
    va_end(args);

    if (str_eq(text, step->progress) && step->record.state != STEP_DONE)
        return;
    str_replace(&step->progress, text);
    log_info("%s", text);

    /* The record keeps the cause of the failure. */
    if (step->record.state == STEP_FAILED)
        (void) sd_notifyf(0, "STATUS=failed, and still trying: %s", step->record.detail);
    else
        (void) publish(step, STEP_WORKING, text);
}

void step_resume(Step *step, const char *text) {
    str_replace(&step->progress, text);
    (void) publish(step, STEP_WORKING, text);
}

bool step_set_facts(Step *step, json_object *facts) {
    bool changed = !json_object_equal(step->record.facts, facts);

    json_object_put(step->record.facts);
    step->record.facts = facts;
    if (changed)
        save_record(step);
    return changed;
}

/* One failed start cancels the jobs of all that require the unit, and systemd never queues them again. */
static int start_cancelled_units(const Step *step, Error *err) {
    auto_systemd Systemd *systemd = systemd_new();
    auto_strlist StrList units = { 0 };

    strlist_addf(&units, "muster-%s.service", step->name);
    strlist_add(&units, READY_TARGET);
    int r = systemd_queue(systemd, "StartUnit", READY_TARGET, err);

    for (size_t i = 0; r >= 0 && i < units.count; i++) {
        auto_strlist StrList dependents = { 0 };
        r = systemd_get_list(systemd, units.items[i], "Unit", "RequiredBy", &dependents, err);
        FOR_EACH (unit, &dependents) {
            if (strlist_has(&units, *unit))
                continue;
            strlist_add(&units, *unit);
            if (systemd_is_enabled(systemd, *unit, err) > 0 &&
                systemd_queue(systemd, "StartUnit", *unit, err) < 0)
                log_warning("%s", err->text);
        }
    }
    return r;
}

static int succeed(Step *step, const char *text, bool quietly) {
    Error err;

    if (publish(step, STEP_DONE, text) && !quietly)
        log_event(LOG_INFO, EVENT_STEP_DONE, "%s", text);
    if (step->late && step->under_systemd && start_cancelled_units(step, &err) < 0)
        log_warning("%s", err.text);
    step->late = false;
    return EXIT_SUCCESS;
}

int step_succeed(Step *step, const char *format, ...) {
    va_list args;

    va_start(args, format);
    auto_free char *text = str_vprintf(format, args);
    va_end(args);
    return succeed(step, text, false);
}

int step_succeed_quietly(Step *step, const char *text) {
    return succeed(step, text, true);
}

static int fail_with_event(Step *step, const char *event, const Error *cause) {
    if (publish(step, STEP_FAILED, cause->text))
        log_event(LOG_ERR, event, "%s", cause->text);
    step->late = true;
    return cause->permanent ? EXIT_PERMANENT : EXIT_FAILURE;
}

int step_fail(Step *step, const Error *cause) {
    static const struct {
        const char *step, *event;
    } remedies[] = {
        { "config", EVENT_CONFIG_FAILED },
        { "volumes", EVENT_VOLUMES_FAILED },
        { "cluster", EVENT_CLUSTER_FAILED },
        { "signal", EVENT_SIGNAL_FAILED },
    };

    for (size_t i = 0; i < ELEMENTS(remedies); i++)
        if (str_eq(step->name, remedies[i].step))
            return fail_with_event(step, remedies[i].event, cause);
    return fail_with_event(step, EVENT_STEP_FAILED, cause);
}

int step_time_out(Step *step) {
    Error cause;

    error_write(&cause, false, "timed out after %s: %s",
                duration_text(step->node.deadline - step->node.began).text,
                step->progress ?: step->record.detail);
    return fail_with_event(step, EVENT_STEP_TIMED_OUT, &cause);
}

bool step_overdue(const Step *step) {
    return step->record.state != STEP_FAILED && clock_left(step->node.deadline) == 0;
}

Usec step_pause(const Step *step, Usec wanted) {
    Usec left = clock_left(step->node.deadline);

    return left > 0 ? MIN(wanted, left) : wanted;
}
