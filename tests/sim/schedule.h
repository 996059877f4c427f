/* The two kinds of run. Each returns only if no promise was broken. */
#pragma once

#include "excuses.h"
#include "faults.h"
#include "outcome.h"

typedef struct Tally {
    uint64_t faults[FAULT_KINDS], outcomes[OUTCOME_KINDS];
    uint64_t excuses[EXCUSE_KINDS];
    uint64_t steps;
    Usec time;
} Tally;

/* A few machines and a time of faults, all of it drawn from the seed. */
void schedule_run(const Model *model, uint64_t seed, bool tracing, Tally *tally);

/* 100 and then 1,000 workers boot with their voters. Prints what that cost. */
void scale_run(const Model *model, uint64_t seed, bool tracing);
