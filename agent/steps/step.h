/* What every step of the boot has in common: its record, its status line and the deadline. */
#pragma once

#include "config/config.h"
#include "node/node.h"
#include "node/paths.h"
#include "node/record.h"

/* A step needs no handler for SIGTERM: it must survive being killed at any point anyway. */

/* Exit statuses. After EXIT_FAILURE a step is started again, and may still succeed late. */
enum {
    EXIT_STILL_WORKING = 75,
    EXIT_PERMANENT = 78
};

typedef struct Step {
    const char *name;
    Paths paths;
    bool under_systemd;      /* false under `muster run`, where PID 1 is never asked for anything */
    int supervisor;          /* under `muster run`, the socket to it; else -1 */
    const char *config_file; /* --config, or NULL */

    Config *config; /* after step_load() */
    Node node;      /* likewise */
    StepRecord record;
    char *progress; /* what step_progress() last said */
    bool late;      /* it failed or was killed in this boot, and has not succeeded since */
} Step;

/* Takes `paths` over, and picks up the record of an earlier process of this boot. */
Step *step_new(const char *name, Paths paths);
void step_free(Step *step);
DEFINE_CLEANUP(Step *, step_free)
#define auto_step CLEANUP(step_freep)

/* The sources of this boot, which the config step saves for the others. */
int boot_sources_save(const Paths *paths, const Sources *sources, Error *err);
int boot_sources_load(const Paths *paths, Sources *sources, Error *err);

/* Loads what the config step saved; again on each call. With `salvage`, a faulty configuration gives what
 * config_salvage() makes of it. */
int step_load(Step *step, bool salvage, Error *err);

/* Says what the step is doing or waiting for, in the journal, the unit's status line and the record.
 * Repeating the same words costs nothing. A step that has failed stays failed until it succeeds. */
PRINTF_LIKE(2) void step_progress(Step *step, const char *format, ...);

/* Makes a step that has failed a working one again. */
void step_resume(Step *step, const char *text);

/* Replaces the step's part of `muster status --json`. Takes `facts` over. True if they differ. */
bool step_set_facts(Step *step, json_object *facts);

/* Records success and sends READY=1. After a late success, starts what the failure had cancelled.
 * Returns EXIT_SUCCESS. */
PRINTF_LIKE(2) int step_succeed(Step *step, const char *format, ...);

/* The same, for news that the journal has already. */
int step_succeed_quietly(Step *step, const char *text);

/* Records failure, which the signal step reports at once. Returns the exit status to end with. */
int step_fail(Step *step, const Error *cause);

/* Fails with "timed out after 15min: " and the last progress. Returns EXIT_FAILURE. */
int step_time_out(Step *step);

/* True when the deadline has passed and the step has not yet failed: time for step_time_out(). */
bool step_overdue(const Step *step);

/* `wanted`, cut so as to wake at the deadline while that still matters. */
Usec step_pause(const Step *step, Usec wanted);
