/* One action with its reason, and what the files that decide share. */
#pragma once

#include "base/error.h"
#include "cluster/decide/facts.h"

typedef enum {
    ACTION_WAIT,
    ACTION_REFUSE,
    ACTION_ASK_HISTORY,
    ACTION_ASK_PEERS,
    ACTION_ASK_OLD_MEMBER,
    ACTION_ASK_OLD_PEERS,
    ACTION_ASK_SURVEY,
    ACTION_CLAIM,
    ACTION_PREPARE,
    ACTION_FOUND,
    ACTION_COMMIT,
    ACTION_RECORD, /* write this node's entry as it now is */
    ACTION_DECLARE_DATA_LOST,
    ACTION_JOIN,
    ACTION_SEAL,
    ACTION_START,
    ACTION_STOP,
    ACTION_RESTART,   /* in one step, since a joiner starts nothing while the store is out */
    ACTION_TAKE_TURN, /* for a restart before the join is finished */
    ACTION_TEND,
    ACTION_RESTAMP, /* make data that is proven to be this node's say so */
    ACTION_REBIND,
    ACTION_REPAIR_ROSTER,
    ACTION_SET_ASIDE,
    ACTION_RETIRE, /* mark the subject's entry as removing */
    ACTION_FINISH_REMOVAL,
    ACTION_PRUNE,
    ACTION_ANNOUNCE_LEAVING,
    ACTION_LEAVE,
    ACTION_STAY_OUT,
    ACTION_STAY_AS_LAST,
} ClusterAction;

typedef struct ClusterDecision {
    ClusterAction action;
    const OtherNode *subject; /* NULL for this node */
    bool as_removed;          /* data is to be set aside because the cluster no longer has its member */
    bool needs_fresh_roster;  /* it stands only if the roster has not changed since it was read */
    Usec grace;               /* a refusal is a failure only once it has stood for this long */
    char reason[ERROR_TEXT_MAX];
} ClusterDecision;

PRINTF_LIKE(2) ClusterDecision decision_to(ClusterAction action, const char *format, ...);
PRINTF_LIKE(2) ClusterDecision refusal_after(Usec grace, const char *format, ...);

static inline ClusterDecision ask(ClusterAction question) {
    return (ClusterDecision){ .action = question };
}

ClusterDecision set_aside_as_removed(const char *reason);
ClusterDecision refuse_rival_cluster(const ClusterFacts *f);

/* Ends a list of remedies. */
const char *ways_out_of_loss(const ClusterFacts *f);

static inline bool rival_cluster(const ClusterFacts *f) {
    return f->roster == ROSTER_FORMED && f->fate != FATE_CURRENT;
}

/* Until it is promoted, such a node can neither list the members nor change them. */
static inline bool awaits_promotion(const ClusterFacts *f) {
    return f->protocol == JOIN_BY_PROMOTION;
}

static inline const char *name_of(const OtherNode *other) {
    return other->node[0] ? other->node : other->member_id;
}

/* As `muster plan` prints it. */
const char *cluster_action_name(ClusterAction action, const ClusterFacts *facts);
