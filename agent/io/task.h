/* A function run in a child process, so that whatever it hangs on can be given up at a deadline. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"

typedef struct Task {
    pid_t child;
    int output;
} Task;

/* What `work` prints, to either stream, is kept. It returns an exit status. */
Task task_start(int (*work)(const void *argument), const void *argument);

/* Appends the last MiB of what was printed, however the task ended. Returns the exit status; negative if it
 * did not start, crashed, or was killed at the deadline. */
int task_finish(Task *task, Usec deadline, Buffer *output, Error *err);
