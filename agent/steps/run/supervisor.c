#include "steps/run/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/backoff.h"
#include "base/log.h"
#include "engine/launch.h"
#include "io/process.h"
#include "steps/run/runtime.h"
#include "steps/run/services.h"
#include "steps/table.h"

#define STOP_GRACE (10 * SECOND)

typedef struct Supervised {
    pid_t pid;
    bool ended_for_good;
    Usec not_before;
    Backoff backoff;
} Supervised;

typedef struct Supervisor {
    const Paths *paths;
    const char *config_file;
    int lock, signals;
    int requests; /* from the cluster step */
    Supervised steps[STEP_KIND_COUNT];
    pid_t engine;
} Supervisor;

static pid_t fork_child(Supervisor *supervisor) {
    pid_t pid = process_fork();

    if (pid < 0)
        log_error("cannot start a process: %s", strerror(errno));
    if (pid == 0) {
        close_fd(&supervisor->lock);
        close_fd(&supervisor->signals);
        close_fd(&supervisor->requests);
    }
    return pid;
}

static void end_process(pid_t *pid) {
    Backoff backoff = { .first = MSEC, .longest = 50 * MSEC };
    Usec deadline = clock_now() + STOP_GRACE;

    if (*pid <= 0)
        return;
    (void) kill(*pid, SIGTERM);
    while (waitpid(*pid, NULL, WNOHANG) == 0)
        if (!backoff_sleep(&backoff, deadline)) {
            (void) kill(*pid, SIGKILL);
            (void) waitpid(*pid, NULL, 0);
        }
    *pid = 0;
}

static void start_engine(Supervisor *supervisor, const char *unit) {
    supervisor->engine = fork_child(supervisor);
    if (supervisor->engine != 0)
        return;

    auto_free char *path = supervisor_log_path(supervisor->paths->runtime, unit);
    int output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    Error err;
    if (output >= 0 && dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        (void) launch_exec(supervisor->paths->runtime, unit, &err);
    else
        error_write_errno(&err, errno, "cannot write %s", path);
    log_error("%s", err.text);
    _exit(EXIT_FAILURE);
}

static void serve_request(Supervisor *supervisor) {
    char message[256] = "";

    if (recv(supervisor->requests, message, sizeof(message) - 1, 0) <= 0) {
        close_fd(&supervisor->requests);
        return;
    }
    if (message[0] == SUPERVISOR_START && supervisor->engine <= 0)
        start_engine(supervisor, message + 1);
    else if (message[0] == SUPERVISOR_RELOAD && supervisor->engine > 0)
        (void) kill(supervisor->engine, SIGHUP);
    else if (message[0] == SUPERVISOR_STOP)
        end_process(&supervisor->engine);

    char running = (char) (supervisor->engine > 0);
    (void) send(supervisor->requests, &running, 1, MSG_NOSIGNAL);
}

static void start_step(Supervisor *supervisor, const StepKind *kind, Supervised *child) {
    int ends[2] = { -1, -1 };

    /* A new pair each time, so that a reply to a step that has died reaches nobody. */
    if (kind->starts_engines) {
        close_fd(&supervisor->requests);
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
            supervisor->requests = ends[0];
    }

    child->not_before = clock_now() + backoff_next(&child->backoff);
    child->pid = fork_child(supervisor);
    if (child->pid == 0) {
        Step *step = step_new(
            kind->name, (Paths){ str_dup(supervisor->paths->runtime), str_dup(supervisor->paths->state) });
        step->supervisor = ends[1];
        step->config_file = supervisor->config_file;
        _exit(step_kind_run(kind, step));
    }
    close_fd(&ends[1]);
}

static Supervised *child_named(Supervisor *supervisor, const char *name) {
    return &supervisor->steps[step_kind_find(name) - step_kinds];
}

/* Returns how long nothing needs starting. */
static Usec start_due_steps(Supervisor *supervisor) {
    Usec idle = HOUR;

    for (size_t i = 0; i < STEP_KIND_COUNT; i++) {
        const StepKind *kind = &step_kinds[i];
        Supervised *child = &supervisor->steps[i];
        if (child->pid > 0 || child->ended_for_good || kind->systemd_only)
            continue;
        if (kind->after && (!child_named(supervisor, kind->after)->ended_for_good ||
                            record_state(supervisor->paths->runtime, kind->after) != STEP_DONE))
            continue;
        if (clock_left(child->not_before) == 0)
            start_step(supervisor, kind, child);
        if (child->pid <= 0)
            idle = MIN(idle, clock_left(child->not_before));
    }
    return idle;
}

static void reap_children(Supervisor *supervisor) {
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == supervisor->engine)
            supervisor->engine = 0;
        for (size_t i = 0; i < STEP_KIND_COUNT; i++) {
            Supervised *child = &supervisor->steps[i];
            if (child->pid != pid)
                continue;
            child->pid = 0;
            child->ended_for_good = WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_SUCCESS ||
                                                          WEXITSTATUS(status) == EXIT_PERMANENT);
            auto_free char *end = process_describe_end(status);
            if (WIFSIGNALED(status))
                log_warning("the %s step %s; starting it again", step_kinds[i].name, end);
        }
    }
}

static int supervise(Supervisor *supervisor) {
    for (;;) {
        if (child_named(supervisor, "config")->ended_for_good &&
            child_named(supervisor, "signal")->ended_for_good &&
            record_state(supervisor->paths->runtime, "config") == STEP_FAILED)
            return EXIT_PERMANENT;

        Usec idle = start_due_steps(supervisor);
        struct pollfd watched[] = { { supervisor->signals, POLLIN, 0 }, { supervisor->requests, POLLIN, 0 } };
        struct signalfd_siginfo signal;
        (void) poll(watched, ELEMENTS(watched), (int) (idle / MSEC) + 1);

        while (read(supervisor->signals, &signal, sizeof(signal)) > 0)
            if (signal.ssi_signo != SIGCHLD)
                return EXIT_SUCCESS;
        reap_children(supervisor);
        if (watched[1].revents)
            serve_request(supervisor);
    }
}

int supervisor_run(const Paths *paths, const char *config_file) {
    Supervisor supervisor = { .paths = paths, .config_file = config_file, .lock = -1, .requests = -1 };
    sigset_t handled;
    Error err;

    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    (void) sigprocmask(SIG_BLOCK, &handled, NULL);
    supervisor.signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);

    int r = supervisor.signals < 0 ? error_errno(&err, "cannot watch for signals")
                                   : runtime_take_over(paths, steps_forget_boot, &supervisor.lock, &err);
    if (r < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < STEP_KIND_COUNT; i++)
        supervisor.steps[i].backoff = (Backoff){ .first = 100 * MSEC, .longest = 5 * SECOND };

    int status = supervise(&supervisor);
    for (size_t i = STEP_KIND_COUNT; i-- > 0;)
        end_process(&supervisor.steps[i].pid);
    end_process(&supervisor.engine);
    return status;
}
