/* The steps of a boot, in order. units/ has the same order in systemd's terms. */
#pragma once

#include "steps/step.h"

typedef struct StepKind {
    const char *name;
    int (*run)(Step *step);
    const char *after; /* the step that must have succeeded; with NULL, it loads its own configuration */
    bool gates_readiness;
    bool starts_engines;
    bool systemd_only;
} StepKind;

enum {
    STEP_KIND_COUNT = 6
};
extern const StepKind step_kinds[STEP_KIND_COUNT];

const StepKind *step_kind_find(const char *name);

/* Returns the exit status. */
int step_kind_run(const StepKind *kind, Step *step);

/* Clears this boot's records and deadline, so that the steps start over. They must not be running. */
int steps_forget_boot(const Paths *paths, Error *err);
