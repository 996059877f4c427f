/* Where a schedule must end once its faults have stopped. */
#pragma once

#include "world.h"

typedef enum {
    OUTCOME_OPEN,
    OUTCOME_ALL_READY,
    OUTCOME_SOME_FAILED, /* the cluster works, and each node outside it has a good reason */
    OUTCOME_LOST,        /* quorum cannot return, and every node that needs it says so */
    OUTCOME_ROSTER_GONE, /* its deletion has left a second cluster, or a dead voter that it no longer lists */
    OUTCOME_KINDS
} Outcome;

/* With OUTCOME_OPEN, `why` says what is still amiss. */
Outcome outcome_judge(Error *why);

/* A member that ReadyWhen=full may keep from being ready. */
bool outcome_awaits_voters(const Machine *machine);
