#include "io/task.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/backoff.h"
#include "base/files.h"
#include "io/process.h"

#define OUTPUT_KEPT MIB

Task task_start(int (*work)(const void *argument), const void *argument) {
    Task task = { .output = memfd_create("output", MFD_CLOEXEC) };

    (void) fflush(stdout);
    task.child = task.output < 0 ? -1 : process_fork();
    if (task.child != 0)
        return task;

    if (dup2(task.output, STDOUT_FILENO) < 0 || dup2(task.output, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);

    int status = work(argument);
    (void) fflush(stdout);
    _exit(status);
}

int task_finish(Task *task, Usec deadline, Buffer *output, Error *err) {
    Backoff pause = { .first = MSEC, .longest = 50 * MSEC };
    auto_fd int fd = take_fd(&task->output);
    bool in_time = true;
    int status = 0;

    if (task->child < 0)
        return error_set(err, -EAGAIN, "cannot start a process");
    while (in_time && waitpid(task->child, &status, WNOHANG) == 0)
        in_time = backoff_sleep(&pause, deadline);

    /* It is not waited for: it may be stuck in the kernel. */
    if (!in_time)
        (void) kill(task->child, SIGKILL);

    off_t size = lseek(fd, 0, SEEK_END);
    (void) lseek(fd, MAX(size - (off_t) OUTPUT_KEPT, 0), SEEK_SET);
    (void) fd_read_all(fd, "the output", 2 * OUTPUT_KEPT, output, err);
    if (!in_time)
        return error_set(err, -ETIMEDOUT, "it did not finish in time");
    if (WIFEXITED(status))
        return WEXITSTATUS(status);

    auto_free char *end = process_describe_end(status);
    return error_set(err, -EINTR, "it %s", end);
}
