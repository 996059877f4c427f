/* Who may take the turn, what its holder does next, and when it gives it back. Pure. */
#pragma once

#include "cluster/decide/facts.h"

typedef struct TurnFacts {
    const ClusterFacts *cluster;
    uint64_t size;  /* Size= */
    TurnEntry mine; /* zero without an entry */

    bool asked_for_maintenance, asked_to_restart; /* by a command on this node */
    const char *restart_need;                     /* the engine's own reason, or NULL */
    bool needs_defragmenting;

    bool work_owed; /* the work for which it took the turn has not been begun, and this is the same boot */
    bool at_work;
    bool giving_back; /* a write that gave the turn back failed, and may still land */
    bool can_hand_over;
    bool long_out_of_service;
    bool failed; /* the cluster step has */
} TurnFacts;

typedef enum {
    TURN_REST,
    TURN_WAIT,
    TURN_REFUSE,
    TURN_ENROL,
    TURN_ANSWER_ORDER,
    TURN_TAKE,
    TURN_HAND_OVER,
    TURN_GRANT, /* this node may stop now */
    TURN_DO_RESTART,
    TURN_DO_DEFRAGMENT,
    TURN_REPORT_FAILURE,
    TURN_GIVE_BACK,
} TurnAction;

typedef struct TurnDecision {
    TurnAction action;
    TurnPurpose purpose;
    char reason[ERROR_TEXT_MAX];
} TurnDecision;

TurnDecision turn_decide(const TurnFacts *f);

/* As `muster plan` prints it. */
const char *turn_action_name(TurnAction action);
