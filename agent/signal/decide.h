/* Whether the boot has succeeded, has failed, or is still open. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

typedef enum {
    CONDITION_OPEN,
    CONDITION_MET,
    CONDITION_FAILED
} ConditionState;

/* Something that success depends on: a step, or a unit. */
typedef struct Condition {
    const char *name;
    ConditionState state;
    char detail[ERROR_TEXT_MAX]; /* what it waits for, or why it failed */
    bool is_unit;
} Condition;

typedef struct VerdictFacts {
    Condition *items; /* in boot order, so that the first one unmet is the cause of the others */
    size_t count;
    bool overdue;
    Usec timeout;
} VerdictFacts;

typedef enum {
    VERDICT_WAIT,
    VERDICT_SUCCESS,
    VERDICT_FAILURE
} VerdictAction;

typedef struct VerdictDecision {
    VerdictAction action;
    const Condition *cause; /* lent; NULL for success */
    char reason[ERROR_TEXT_MAX];
} VerdictDecision;

VerdictDecision verdict_decide(const VerdictFacts *facts);
