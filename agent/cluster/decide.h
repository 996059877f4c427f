/* What a node does next about its cluster: a pure function of the facts. */
#pragma once

#include "base/error.h"
#include "cluster/facts.h"

typedef enum {
    ACTION_WAIT,
    ACTION_REFUSE,
    ACTION_ASK_PEERS,
    ACTION_ASK_HOLDER,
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
    ACTION_TEND,
    ACTION_RESTAMP, /* make data that is proven to be this node's say so */
    ACTION_REBIND,
    ACTION_RECREATE_ROSTER,
    ACTION_ENTER_OTHERS,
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
    char reason[ERROR_TEXT_MAX];
} ClusterDecision;

ClusterDecision cluster_decide(const ClusterFacts *facts);

/* Whether the node may call itself a member now. The store being down does not prevent it. */
bool cluster_is_ready(const ClusterFacts *facts);

/* Whether every voter is up and none is on its way out; if not, `why` says who. A new voter's success waits
 * for this, so that a rolling update cannot outrun the cluster. */
bool cluster_is_whole(const ClusterFacts *facts, Error *why);

/* As `muster plan` prints it. */
const char *cluster_action_name(ClusterAction action, const ClusterFacts *facts);
