/* Where a schedule must end once its faults have stopped. */
#pragma once

#include "world.h"

typedef enum {
    OUTCOME_OPEN,
    OUTCOME_ALL_READY,
    OUTCOME_SOME_FAILED, /* the cluster works, and each node outside it has a good reason */
    OUTCOME_LOST,        /* quorum cannot return, and every node that needs it says so */
    OUTCOME_DAMAGED,     /* damage to the store has left something that only an operator can settle */
    OUTCOME_KINDS
} Outcome;

/* With OUTCOME_OPEN, `why` says what is still amiss. Damage to the store excuses nothing until `time_is_up`.
 */
Outcome outcome_judge(bool time_is_up, Error *why);
