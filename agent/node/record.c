#include "node/record.h"

#include <sys/inotify.h>

static const char *const state_names[] = {
    [STEP_PENDING] = "pending",
    [STEP_WORKING] = "working",
    [STEP_DONE] = "done",
    [STEP_FAILED] = "failed",
};

const char *step_state_name(StepState state) {
    return state_names[state];
}

static char *record_path(const char *runtime_directory, const char *step) {
    return str_printf("%s/step-%s.json", runtime_directory, step);
}

void record_read(const char *runtime_directory, const char *step, StepRecord *record) {
    auto_free char *path = record_path(runtime_directory, step);
    auto_json json_object *saved = NULL;
    Error ignored;

    record_clear(record);
    if (json_read_file(path, &saved, &ignored) < 0)
        return;

    for (size_t i = 0; i < ELEMENTS(state_names); i++)
        if (str_eq(state_names[i], json_get_string(saved, "state")))
            record->state = (StepState) i;
    STR_COPY(record->detail, json_get_string(saved, "detail"));
    record->started = json_get_u64(saved, "started");
    record->finished = json_get_u64(saved, "finished");
    record->facts = json_object_get(json_object_object_get(saved, "facts"));
}

StepState record_state(const char *runtime_directory, const char *step) {
    auto_record StepRecord record = { 0 };

    record_read(runtime_directory, step, &record);
    return record.state;
}

int record_write(const char *runtime_directory, const char *step, const StepRecord *record, Error *err) {
    auto_free char *path = record_path(runtime_directory, step);
    auto_free char *visible = str_visible(record->detail);
    auto_json json_object *saved = json_new_object();
    char detail[sizeof(record->detail)];

    STR_COPY(detail, visible); /* short enough to be read back whole */
    json_set_u64(saved, "format", 1);
    json_set_string(saved, "state", step_state_name(record->state));
    json_set_string(saved, "detail", detail);
    json_set_u64(saved, "started", record->started);
    json_set_u64(saved, "finished", record->finished);
    json_set(saved, "facts", json_object_get(record->facts));
    return json_write_file(path, saved, 0644, WRITE_VOLATILE, err);
}

int record_remove(const char *runtime_directory, const char *step, Error *err) {
    auto_free char *path = record_path(runtime_directory, step);

    return file_remove(path, err);
}

void record_clear(StepRecord *record) {
    json_object_put(record->facts);
    *record = (StepRecord){ 0 };
}

int records_watch(const char *runtime_directory) {
    auto_fd int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (watch < 0 || inotify_add_watch(watch, runtime_directory, IN_MOVED_TO | IN_DELETE) < 0)
        return -1;
    return take_fd(&watch);
}

void records_wait(int watch, Usec timeout) {
    char events[4096];

    /* Without a watch (the kernel limits them), poll. */
    if (clock_wait_readable(watch, watch < 0 ? MIN(timeout, 100 * MSEC) : timeout))
        while (read(watch, events, sizeof(events)) > 0)
            continue;
}
