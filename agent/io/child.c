#include "io/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/files.h"

#define OUTPUT_KEPT MIB

/* A killed child is waited for only this long, since it may be stuck in the kernel. */
#define KILL_PATIENCE SECOND

/* muster never has nearly as many open. */
enum {
    DESCRIPTORS_MAX = 1024
};

/* In memory that parent and child share. */
typedef struct ChildOutcome {
    int result;
    uint64_t value;
    Error err;
} ChildOutcome;

/* Or a connection that the parent closes would stay open. The numbers stay taken, for their owners' sake. */
static void drop_network_connections(void) {
    auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS_MAX; fd++) {
        int domain = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(domain) }) == 0 &&
            (domain == AF_INET || domain == AF_INET6))
            (void) dup3(null, fd, O_CLOEXEC);
    }
}

/* With no signal blocked in the child, which is killed when its parent dies. */
static pid_t fork_dependent(void) {
    pid_t parent = getpid(), child = fork();
    sigset_t none;

    if (child != 0)
        return child;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    sigemptyset(&none);
    (void) sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static void release(Child *child) {
    (void) munmap(child->outcome, sizeof(ChildOutcome));
    close_fd(&child->ended);
    close_fd(&child->output);
    *child = (Child){ 0 };
}

/* Returns twice, as fork() does: 0 in the child and 1 in the parent. */
static int spawn(Child *child, bool captured, Usec timeout, Error *err) {
    *child = (Child){
        .ended = -1,
        .output = captured ? memfd_create("output", MFD_CLOEXEC) : -1,
        .deadline = timeout == FOREVER ? FOREVER : clock_now() + timeout,
        .outcome =
            mmap(NULL, sizeof(ChildOutcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
    };
    (void) fflush(stdout);
    child->pid = child->outcome == MAP_FAILED || (captured && child->output < 0) ? -1 : fork_dependent();
    if (child->pid == 0) {
        drop_network_connections();
        return 0;
    }
    if (child->pid > 0 && (child->ended = (int) syscall(SYS_pidfd_open, child->pid, 0)) >= 0)
        return 1;

    int r = error_errno(err, "cannot start a process");
    if (child->pid > 0)
        child_stop(child);
    else
        release(child);
    return r;
}

int child_start(Child *child, ChildWork work, void *argument, Usec timeout, Error *err) {
    int r = spawn(child, false, timeout, err);

    if (r != 0)
        return MIN(r, 0);
    child->outcome->result = work(argument, &child->outcome->value, &child->outcome->err);
    _exit(EXIT_SUCCESS);
}

void child_start_captured(Child *child, ChildMain entry, const void *argument, Usec timeout) {
    if (spawn(child, true, timeout, &(Error){ 0 }) != 0)
        return;
    if (dup2(child->output, STDOUT_FILENO) < 0 || dup2(child->output, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);

    int status = entry(argument);
    (void) fflush(stdout);
    _exit(status);
}

bool child_has_ended(Child *child) {
    if (clock_wait_readable(child->ended, 0))
        return true;
    if (clock_left(child->deadline) == 0)
        (void) kill(child->pid, SIGKILL);
    return false;
}

/* Gives the status of waitpid(), or -1 if the child has not gone. */
static int reap(const Child *child, Usec patience) {
    int status = -1;

    if (!clock_wait_readable(child->ended, patience)) {
        (void) kill(child->pid, SIGKILL);
        (void) clock_wait_readable(child->ended, KILL_PATIENCE);
    }
    return waitpid(child->pid, &status, WNOHANG) > 0 ? status : -1;
}

int child_finish(Child *child, uint64_t *ret_value, Buffer *output, Error *err) {
    if (!child_is_started(child))
        return error_set(err, -EAGAIN, "cannot start a process");

    int status = reap(child, child->deadline == FOREVER ? FOREVER : clock_left(child->deadline));
    bool captured = child->output >= 0;
    if (captured && output) {
        (void) lseek(child->output, MAX(lseek(child->output, 0, SEEK_END) - (off_t) OUTPUT_KEPT, 0),
                     SEEK_SET);
        (void) fd_read_all(child->output, "the output", 2 * OUTPUT_KEPT, output, err);
    }
    if (ret_value)
        *ret_value = child->outcome->value;
    *err = child->outcome->err;

    int r = captured ? WEXITSTATUS(status) : child->outcome->result;
    if (!WIFEXITED(status) && clock_left(child->deadline) == 0)
        r = error_set(err, -ETIMEDOUT, "it did not finish in time");
    else if (!WIFEXITED(status))
        r = error_set(err, -EINTR, "it was killed by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
    else if (!captured && status != 0)
        r = error_set(err, -EINTR, "it exited with status %d", WEXITSTATUS(status));
    release(child);
    return r;
}

int child_run(ChildMain entry, const void *argument, Usec timeout, Buffer *output, Error *err) {
    Child child;

    child_start_captured(&child, entry, argument, timeout);
    return child_finish(&child, NULL, output, err);
}

void child_terminate(Child *child, Usec grace) {
    if (!child_is_started(child))
        return;
    (void) kill(child->pid, grace > 0 ? SIGTERM : SIGKILL);
    (void) reap(child, grace);
    release(child);
}

void child_stop(Child *child) {
    child_terminate(child, 0);
}
