#include "steps/signal/failure_report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/redact.h"
#include "cloud/cloud.h"
#include "config/secrets.h"
#include "engine/registry.h"
#include "io/child.h"
#include "steps/run/runtime.h"
#include "steps/run/services.h"
#include "steps/signal/upload.h"

#define CONSOLE_TIME_MAX (5 * SECOND)

/* A serial console at 115200 baud takes these in under a second. */
enum {
    CONSOLE_LINES = 20,
    CONSOLE_LINE_SIZE = 400
};

typedef struct Failure {
    const Step *step;
    const char *node_id, *reason;
} Failure;

void failure_report_secrets(const Config *config, StrList *out) {
    config_secrets(config, out);
    cloud_add_secrets(out);
}

void failure_report_engine_log(const Config *config, const Paths *paths, StrList *lines) {
    const EngineOps *engine = engine_find(config->cluster.type);
    auto_systemd Systemd *systemd = systemd_runs_the_steps(paths) ? systemd_new() : NULL;

    if (engine)
        services_output(&(Services){ systemd, -1, paths->runtime }, engine->service->unit, lines);
}

static char *redacted(const Config *config, const char *text) {
    auto_strlist StrList secrets = { 0 };

    failure_report_secrets(config, &secrets);
    return redact(text, &secrets);
}

/* Opened for each line, because a getty that starts hangs up every other user of the terminal. */
static void write_console_line(const char *line, int size) {
    auto_fd int fd = open("/dev/console", O_WRONLY | O_NOCTTY | O_CLOEXEC);
    auto_free char *text = str_printf("\rmuster: %.*s\r\n", size, line);

    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        printf("cannot write to the console: %s\n", strerror(errno));
}

static void say(const Step *step, const char *line, int size) {
    if (systemd_runs_the_steps(&step->paths))
        write_console_line(line, size);
    else
        printf("muster: %.*s\n", size, line);
    (void) fflush(stdout);
}

static int say_cause(const void *argument) {
    const Failure *failure = argument;
    const Step *step = failure->step;
    auto_free char *raw = str_printf("FAILURE on %s: %s", failure->node_id, failure->reason);
    auto_free char *headline = redacted(step->config, raw);
    auto_strlist StrList lines = { 0 };

    say(step, headline, 2 * ERROR_TEXT_MAX);
    failure_report_engine_log(step->config, &step->paths, &lines);

    /* As one text, since a secret can span lines. */
    auto_free char *log = strlist_join(&lines, "\n");
    auto_free char *safe_log = redacted(step->config, log);
    strlist_clear(&lines);
    strlist_split(&lines, safe_log, "\n");
    for (size_t i = lines.count - MIN(lines.count, (size_t) CONSOLE_LINES); i < lines.count; i++) {
        auto_free char *line = str_printf("%s| %s", step->config->cluster.type, lines.items[i]);
        say(step, line, CONSOLE_LINE_SIZE);
    }
    return EXIT_SUCCESS;
}

static int say_reason_alone(const void *argument) {
    const Failure *note = argument;
    auto_free char *line = redacted(note->step->config, note->reason);

    say(note->step, line, 2 * ERROR_TEXT_MAX);
    return EXIT_SUCCESS;
}

/* A console can block for ever, under flow control. */
static void tell_console(int (*work)(const void *), const Failure *failure) {
    auto_buffer Buffer output = { 0 };
    Error err;

    if (child_run(work, failure, CONSOLE_TIME_MAX, &output, &err) < 0)
        log_warning("writing to the console: %s", err.text);
    (void) fputs(buffer_text(&output), stderr);
}

static char *failure_time_path(const Paths *paths) {
    return path_join(paths->runtime, "failed-at");
}

Usec failure_report_time(const Paths *paths) {
    auto_free char *path = failure_time_path(paths);
    auto_free char *text = file_read_line(path);
    Usec time = 0;

    return text && str_to_u64(text, &time) && time <= clock_now() ? time : 0;
}

void failure_report_send(Step *step, const char *node_id, const char *reason) {
    auto_free char *time_path = failure_time_path(&step->paths);
    auto_free char *now = str_printf("%" PRIu64 "\n", clock_now());
    Failure failure = { step, node_id, reason };
    Error err;

    if (file_write(time_path, now, strlen(now), 0644, WRITE_VOLATILE, &err) < 0)
        log_warning("%s", err.text);
    tell_console(say_cause, &failure);
    if (!step->config->node.report_to)
        return;

    step_progress(step, "reporting the failure: %s", reason);
    auto_free char *outcome = upload_report(step, node_id);
    if (systemd_runs_the_steps(&step->paths))
        log_info("%s", outcome);
    failure.reason = outcome;
    tell_console(say_reason_alone, &failure);
}
