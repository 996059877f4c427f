#include "steps/run/supervisor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-event.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/memory.h"
#include "engine/launch.h"
#include "io/child.h"
#include "maintenance/requests.h"
#include "steps/run/runtime.h"
#include "steps/run/services.h"
#include "steps/table.h"

#define STOP_GRACE (10 * SECOND)

typedef struct Supervised {
    Child process;
    bool ended_for_good;
    Usec not_before;
    Backoff backoff;
} Supervised;

/* What a unit would run under systemd. */
typedef struct Service {
    char unit[64];
    Child process;
} Service;

typedef struct Supervisor {
    const Paths *paths;
    const char *config_file;
    int lock;
    sd_event *event;
    sd_event_source *requests; /* from the cluster step; owns its socket */
    Supervised steps[STEP_KIND_COUNT];
    struct {
        Service *items;
        size_t count;
    } services;
    bool stopping;
} Supervisor;

typedef struct Start {
    Supervisor *supervisor;
    const char *name; /* of a step or of the engine's unit */
    int socket;
} Start;

static int run_engine(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Start *start = argument;
    const char *runtime = start->supervisor->paths->runtime;
    auto_free char *path = supervisor_log_path(runtime, start->name);
    int output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);

    int r = output < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0
                ? error_errno(err, "cannot write %s", path)
                : launch_exec(runtime, start->name, err);
    log_error("%s", err->text);
    return r;
}

static int run_step(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    const Start *start = argument;
    const Paths *paths = start->supervisor->paths;

    close_fd(&start->supervisor->lock);
    Step *step = step_new(start->name, (Paths){ str_dup(paths->runtime), str_dup(paths->state) });
    step->supervisor = start->socket;
    step->config_file = start->supervisor->config_file;
    return step_kind_run(step_kind_find(start->name), step);
}

static void start_child(Child *child, ChildWork work, Start start) {
    Error err;

    if (child_start(child, work, &start, FOREVER, &err) < 0)
        log_error("%s", err.text);
}

static Child *find_service(Supervisor *supervisor, const char *unit) {
    FOR_EACH (service, &supervisor->services)
        if (str_eq(service->unit, unit))
            return &service->process;

    Service *service = APPEND(&supervisor->services);
    STR_COPY(service->unit, unit);
    return &service->process;
}

static int on_request(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context) {
    Supervisor *supervisor = context;
    char message[256] = "";

    if (recv(fd, message, sizeof(message) - 1, 0) <= 0)
        return -EPIPE; /* which disables the source */

    Child *engine = find_service(supervisor, message + 1);
    if (child_is_started(engine) && child_has_ended(engine))
        child_stop(engine);
    if (message[0] == SUPERVISOR_START && !child_is_started(engine))
        start_child(engine, run_engine, (Start){ supervisor, message + 1, -1 });
    else if (message[0] == SUPERVISOR_RELOAD && child_is_started(engine))
        (void) kill(engine->pid, SIGHUP);
    else if (message[0] == SUPERVISOR_STOP)
        child_terminate(engine, STOP_GRACE);
    (void) send(fd, &(char){ (char) child_is_started(engine) }, 1, MSG_NOSIGNAL);
    return 0;
}

/* Gives the step's end. A new pair each time, so that a reply to a step that has died reaches nobody. */
static int listen_for_requests(Supervisor *supervisor) {
    int ends[2];

    supervisor->requests = sd_event_source_unref(supervisor->requests);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    if (sd_event_add_io(supervisor->event, &supervisor->requests, ends[0], EPOLLIN, on_request, supervisor) <
        0)
        close_fd(&ends[0]);
    else
        (void) sd_event_source_set_io_fd_own(supervisor->requests, true);
    return ends[1];
}

static bool has_ended(const Supervisor *supervisor, const char *name) {
    return supervisor->steps[step_kind_find(name) - step_kinds].ended_for_good;
}

/* Returns how long nothing needs starting. */
static Usec start_due_steps(Supervisor *supervisor) {
    Usec idle = HOUR;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++) {
        const StepKind *kind = &step_kinds[i];
        Supervised *step = &supervisor->steps[i];
        if (child_is_started(&step->process) || step->ended_for_good || kind->systemd_only)
            continue;
        if (kind->after && (!has_ended(supervisor, kind->after) ||
                            record_state(supervisor->paths->runtime, kind->after) != STEP_DONE))
            continue;
        if (clock_left(step->not_before) == 0) {
            auto_fd int socket = kind->starts_engines ? listen_for_requests(supervisor) : -1;
            step->not_before = clock_now() + backoff_next(&step->backoff);
            start_child(&step->process, run_step, (Start){ supervisor, kind->name, socket });
        }
        if (!child_is_started(&step->process))
            idle = MIN(idle, clock_left(step->not_before));
    }
    return idle;
}

/* As a container's first process it also inherits orphans. */
static void reap(Supervisor *supervisor, const siginfo_t *ended) {
    pid_t pid = ended->si_pid;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++) {
        Supervised *step = &supervisor->steps[i];
        if (step->process.pid != pid)
            continue;

        int status = child_finish(&step->process, NULL, NULL, &(Error){ 0 });
        step->ended_for_good = status == EXIT_SUCCESS || status == EXIT_PERMANENT;
        if (ended->si_code != CLD_EXITED)
            log_warning("the %s step was killed by SIG%s; starting it again", step_kinds[i].name,
                        sigabbrev_np(ended->si_status) ?: "RT");
        return;
    }
    FOR_EACH (service, &supervisor->services)
        if (service->process.pid == pid) {
            child_stop(&service->process);
            return;
        }
    (void) waitpid(pid, NULL, WNOHANG);
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal, void *context) {
    Supervisor *supervisor = context;
    siginfo_t ended = { 0 };

    supervisor->stopping |= signal->ssi_signo != SIGCHLD;
    while (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid > 0)
        reap(supervisor, &ended);
    return 0;
}

static int watch_signals(Supervisor *supervisor, Error *err) {
    static const int numbers[] = { SIGCHLD, SIGTERM, SIGINT };
    sigset_t handled;

    sigemptyset(&handled);
    int r = sd_event_new(&supervisor->event);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(numbers); i++) {
        sigaddset(&handled, numbers[i]);
        (void) sigprocmask(SIG_BLOCK, &handled, NULL);
        r = sd_event_add_signal(supervisor->event, NULL, numbers[i], on_signal, supervisor);
    }
    return r < 0 ? error_code(err, r, "cannot watch for signals") : 0;
}

/* Its engine starts afresh, as after a reboot. */
static int forget_last_run(const Paths *paths, Error *err) {
    return request_withdraw(paths->runtime, TURN_MAINTENANCE, err) ?: steps_forget_boot(paths, err);
}

static int supervise(Supervisor *supervisor) {
    while (!supervisor->stopping) {
        if (has_ended(supervisor, "config") && has_ended(supervisor, "signal") &&
            record_state(supervisor->paths->runtime, "config") == STEP_FAILED)
            return EXIT_PERMANENT;

        int r = sd_event_run(supervisor->event, start_due_steps(supervisor));
        if (r < 0) {
            log_error("cannot wait for the steps: %s", strerror(-r));
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}

int supervisor_run(const Paths *paths, const char *config_file) {
    Supervisor supervisor = { .paths = paths, .config_file = config_file, .lock = -1 };
    int status = EXIT_FAILURE;
    Error err;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++)
        supervisor.steps[i].backoff = (Backoff){ .first = 100 * MSEC, .longest = 5 * SECOND };
    if (watch_signals(&supervisor, &err) < 0 ||
        runtime_take_over(paths, forget_last_run, &supervisor.lock, &err) < 0)
        log_error("%s", err.text);
    else
        status = supervise(&supervisor);

    for (size_t i = STEP_KIND_COUNT; i-- > 0;)
        child_terminate(&supervisor.steps[i].process, STOP_GRACE);
    FOR_EACH (service, &supervisor.services)
        child_terminate(&service->process, STOP_GRACE);
    free(supervisor.services.items);
    sd_event_source_unref(supervisor.requests);
    sd_event_unref(supervisor.event);
    return status;
}
