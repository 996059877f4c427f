/* One text with the evidence for a bug report. Each part is gathered by a process of its own, all at once,
 * since a report is wanted most when a disk, the store or the engine hangs. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/redact.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "engine/registry.h"
#include "io/child.h"
#include "roster/stamp.h"
#include "steps/cluster/node_host.h"
#include "steps/config/sources.h"
#include "steps/run/runtime.h"
#include "steps/signal/failure_report.h"
#include "steps/step.h"

#define GATHERING_TIME_MAX (10 * SECOND)

/* Together, the parts fit into one object of a store. */
#define PART_SIZE_MAX (16 * KIB)
#define LOG_SIZE_MAX (60 * KIB)

typedef struct Subject {
    Options options; /* for the other verbs */
    Paths paths;
    Config *config; /* whatever could be read of it */
} Subject;

static int print_version(const void *argument) {
    const Subject *subject = argument;
    auto_node Node node = { 0 };
    auto_buffer Buffer release = { 0 };
    struct utsname kernel = { 0 };
    Error ignored;

    (void) node_load(subject->paths.runtime, &node, &ignored);
    (void) file_read("/etc/os-release", 64 * KIB, &release, &ignored);
    (void) uname(&kernel);

    const char *system = str_after(strstr(buffer_text(&release), "PRETTY_NAME=") ?: "", "PRETTY_NAME=") ?: "";
    system += system[0] == '"';
    printf("muster %s\nnode %s\nplatform %s\nsystem %.*s\nkernel %s %s\ntime %s\nuptime %s\n", MUSTER_VERSION,
           node.id ?: "unknown", node.platform ?: "unknown", (int) strcspn(system, "\"\n"), system,
           kernel.release, kernel.machine, date_text(time(NULL), DATE_RFC3339).text,
           duration_text(clock_now()).text);
    return EXIT_SUCCESS;
}

static int print_status(const void *subject) {
    return status_verb(&((const Subject *) subject)->options);
}

static int print_configuration(const void *subject) {
    auto_free char *text = config_print(((const Subject *) subject)->config, false);

    return fputs(text, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int print_plan(const void *subject) {
    return plan_verb(&((const Subject *) subject)->options);
}

/* A trial without volumes has no business reading the machine's disks. */
static int print_disks(const void *argument) {
    const Subject *subject = argument;

    if (subject->config->volumes.count == 0 && !systemd_runs_the_steps(&subject->paths))
        return EXIT_SUCCESS;
    return disks_verb(&subject->options);
}

static int print_members(const void *argument) {
    const Subject *subject = argument;

    return subject->config->cluster.type ? members_verb(&subject->options) : EXIT_SUCCESS;
}

static int print_roster(const void *argument) {
    const Subject *subject = argument;
    auto_context Context context = { 0 };
    auto_roster Roster *roster = NULL;
    Engine *engine = NULL;
    Error err = { 0 };

    if (!subject->config->cluster.type)
        return EXIT_SUCCESS;
    if (context_load_config(&context, subject->options.config, &err) < 0 ||
        context_identify(&context, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    auto_node_host NodeHost *node_host = node_host_new(context.config, &context.node, &context.paths, NULL);
    if (node_host_engine(node_host, &engine, &err) < 0 ||
        engine->rosters->ops->read(engine->rosters, &roster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (roster)
        print_json(roster->as_read);
    return EXIT_SUCCESS;
}

static int print_stamp(const void *argument) {
    const Config *config = ((const Subject *) argument)->config;
    const EngineOps *engine = engine_find(config->cluster.type);
    auto_free char *path = engine ? stamp_path(engine->service->data_directory(config)) : NULL;
    auto_buffer Buffer text = { 0 };
    Error err;

    int r = path ? file_read(path, PART_SIZE_MAX, &text, &err) : 0;
    (void) fputs(buffer_text(&text), stdout);
    return r < 0 && r != -ENOENT ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

/* journalctl adds the times, and what PID 1 said about the units. */
static int become_journalctl(const char *units) {
    Error err;

    (void) execlp("journalctl", "journalctl", "--boot", "--no-pager", "--no-hostname", "--lines=500",
                  "--output=short-monotonic", "--unit", units, NULL);
    error_write_errno(&err, errno, "cannot run journalctl");
    return print_failure(&err, EXIT_FAILURE);
}

static int print_journal(const void *argument) {
    if (systemd_runs_the_steps(&((const Subject *) argument)->paths))
        return become_journalctl("muster-*");
    (void) puts("muster run keeps no log of its own; it writes to standard error.");
    return EXIT_SUCCESS;
}

static int print_engine_log(const void *argument) {
    const Subject *subject = argument;
    const EngineOps *engine = engine_find(subject->config->cluster.type);
    auto_strlist StrList lines = { 0 };

    if (engine && systemd_runs_the_steps(&subject->paths))
        return become_journalctl(engine->service->unit);
    failure_report_engine_log(subject->config, &subject->paths, &lines);
    FOR_EACH (line, &lines)
        (void) puts(*line);
    return EXIT_SUCCESS;
}

static const struct {
    const char *title;
    int (*print)(const void *subject);
    size_t size_max;
} parts[] = {
    { "version", print_version, PART_SIZE_MAX },
    { "status", print_status, PART_SIZE_MAX },
    { "configuration", print_configuration, PART_SIZE_MAX },
    { "plan", print_plan, PART_SIZE_MAX },
    { "disks", print_disks, PART_SIZE_MAX },
    { "members", print_members, PART_SIZE_MAX },
    { "roster", print_roster, PART_SIZE_MAX },
    { "stamp", print_stamp, PART_SIZE_MAX },
    { "journal", print_journal, LOG_SIZE_MAX },
    { "engine log", print_engine_log, LOG_SIZE_MAX },
};

/* Keeps the last whole lines that fit. Redacting comes first, so that no cut leaves half a secret. */
static void add_part_text(Buffer *report, const char *text, size_t size_max, const StrList *secrets) {
    auto_free char *safe = redact(text, secrets);
    const char *start = safe;

    if (strlen(safe) > size_max) {
        start = strchrnul(safe + strlen(safe) - size_max, '\n');
        buffer_add_text(report, "(earlier lines left out)");
    }
    buffer_printf(report, "%s%s", start, str_ends_with(start, "\n") || !safe[0] ? "" : "\n");
}

static void gather(const Subject *subject, Buffer *report) {
    auto_strlist StrList secrets = { 0 };
    Child children[ELEMENTS(parts)];

    failure_report_secrets(subject->config, &secrets);
    for (size_t i = 0; i < ELEMENTS(parts); i++)
        child_start_captured(&children[i], parts[i].print, subject, GATHERING_TIME_MAX);

    buffer_add_text(report, "muster report, format 1\n");
    for (size_t i = 0; i < ELEMENTS(parts); i++) {
        auto_buffer Buffer output = { 0 };
        Error err;

        int r = child_finish(&children[i], NULL, &output, &err);
        buffer_printf(report, "\n==== %s\n", parts[i].title);
        add_part_text(report, buffer_text(&output), parts[i].size_max, &secrets);
        if (r < 0)
            buffer_printf(report, "(incomplete: %s)\n", err.text);
        else if (output.size == 0)
            buffer_add_text(report, "(none)\n");
    }
}

/* What this boot ran with, mistakes and all: the status and the plan name those. */
static Config *salvage_configuration(const Paths *paths, const char *config_file) {
    auto_sources Sources sources = { 0 };
    Error ignored;

    if (config_file || boot_sources_load(paths, &sources, &ignored) < 0)
        (void) sources_gather_offline(paths, config_file, &sources, &ignored);
    return config_salvage(&sources);
}

/* Written in place, as the file may be a device or a pipe. */
static int save(const char *path, const Buffer *report, Error *err) {
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0600);

    int r = fd < 0 ? -errno : fd_write_all(fd, report->data, report->size);
    return r < 0 ? error_code(err, r, "cannot write %s", path) : 0;
}

int report_verb(const Options *options) {
    auto_paths Paths paths = paths_find_active();
    auto_config Config *config = salvage_configuration(&paths, options->config);
    auto_buffer Buffer report = { 0 };
    Error err;

    gather(&(Subject){ { .config = options->config }, paths, config }, &report);
    if (!options->argument)
        (void) fputs(buffer_text(&report), stdout);
    else if (save(options->argument, &report, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    else
        (void) fprintf(stderr, "Wrote %s. Secrets are hidden, but read it before you share it.\n",
                       options->argument);
    return EXIT_SUCCESS;
}
