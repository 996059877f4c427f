/* Each step's record of how it is doing, in the runtime directory. Records hold no secrets. */
#pragma once

#include "base/clock.h"
#include "io/json.h"

typedef enum {
    STEP_PENDING,
    STEP_WORKING,
    STEP_DONE,
    STEP_FAILED
} StepState;

typedef struct StepRecord {
    StepState state;
    char detail[ERROR_TEXT_MAX]; /* what it waits for, what it achieved, or why it failed */
    Usec started, finished;
    json_object *facts; /* the step's own part of `muster status --json`, or NULL */
} StepRecord;

const char *step_state_name(StepState state);

/* Replaces *record. A step that has written nothing is pending. */
void record_read(const char *runtime_directory, const char *step, StepRecord *record);
StepState record_state(const char *runtime_directory, const char *step);
int record_write(const char *runtime_directory, const char *step, const StepRecord *record, Error *err);
int record_remove(const char *runtime_directory, const char *step, Error *err);
void record_clear(StepRecord *record);
#define auto_record CLEANUP(record_clear)

/* A descriptor for records_wait(), or -1. Open it before reading, so that no change is missed. */
int records_watch(const char *runtime_directory);

/* Returns when a record may have changed, or the time is up. */
void records_wait(int watch, Usec timeout);
