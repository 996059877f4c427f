/* A function run in a child process, so that the caller can go on meanwhile, or give it up at a deadline.
 * The child has a copy of the parent's memory without its network connections, and dies with its parent. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

/* A zeroed Child is idle. */
typedef struct Child {
    pid_t pid;
    int ended;  /* a descriptor that turns readable at its end, for poll() or sd_event_add_io() */
    int output; /* or -1 */
    Usec deadline;
    struct ChildOutcome *outcome;
} Child;

typedef int (*ChildWork)(void *argument, uint64_t *ret_value, Error *err);

/* Like main(): it prints, and returns an exit status. */
typedef int (*ChildMain)(const void *argument);

/* A timeout may be FOREVER. */
int child_start(Child *child, ChildWork work, void *argument, Usec timeout, Error *err);

/* Keeps the last MiB of what `entry` prints to either stream. A failure to start shows in child_finish(). */
void child_start_captured(Child *child, ChildMain entry, const void *argument, Usec timeout);

static inline bool child_is_started(const Child *child) {
    return child->pid > 0;
}

/* Never waits. It kills a child that is overdue, which has ended only once the kernel has let go of it. */
bool child_has_ended(Child *child);

/* Waits until its end or its deadline, and leaves it idle. Gives the work's result, error and value, or the
 * exit status and output; -ETIMEDOUT or -EINTR if it was killed. `ret_value` and `output` may be NULL. */
int child_finish(Child *child, uint64_t *ret_value, Buffer *output, Error *err);

/* child_start_captured(), then child_finish(). */
int child_run(ChildMain entry, const void *argument, Usec timeout, Buffer *output, Error *err);

/* Sends SIGTERM, and SIGKILL after `grace`, if it is started; and leaves it idle. */
void child_terminate(Child *child, Usec grace);

/* The same, without grace. */
void child_stop(Child *child);
#define auto_child CLEANUP(child_stop)
