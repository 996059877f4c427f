/* Long work in a child process, for a loop that must go on turning. The child dies with its parent. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

/* Runs on a copy of the parent's memory, without its network connections: it must open its own. */
typedef int (*JobWork)(void *argument, uint64_t *ret_value, Error *err);

/* A zeroed Job is idle. */
typedef struct Job {
    pid_t child;
    Usec deadline;
    struct JobOutcome *outcome;
} Job;

static inline bool job_is_started(const Job *job) {
    return job->child > 0;
}

int job_start(Job *job, JobWork work, void *argument, Usec timeout, Error *err);

/* False while it runs. Otherwise the job is idle again, and gives the work's result, value and error; the
 * value even if the work failed. */
bool job_collect(Job *job, int *ret_result, uint64_t *ret_value, Error *err);

/* Kills it, if it is started. */
void job_cancel(Job *job);
