/* What a node does next about its cluster: a pure function of what it has just seen.
 * Zero is the cautious value of every fact, so a forgotten field founds, evicts and moves nothing. */
#pragma once

#include "base/error.h"
#include "cluster/standing.h"

typedef enum {
    DATA_UNKNOWN,
    DATA_NONE,
    DATA_FOREIGN, /* no stamp describes it */
    DATA_OWN,     /* stamped by this node, on this volume */
    DATA_MOVED,   /* stamped by another node, on this volume */
    DATA_COPIED,  /* stamped on another volume: an image or a snapshot */
} DataFact;

typedef enum {
    ROSTER_UNKNOWN,
    ROSTER_ABSENT,
    ROSTER_CLAIMED_BY_OTHER,
    ROSTER_CLAIMED_BY_ME,
    ROSTER_FORMED,
} RosterFact;

/* This node's entry in a formed roster. */
typedef enum {
    ENTRY_NONE,
    ENTRY_JOINING,
    ENTRY_MEMBER,
    ENTRY_REMOVING,
} EntryFact;

typedef struct ClusterFacts {
    bool voter, may_found;
    uint64_t voters_wanted; /* for readiness: Size= with ReadyWhen=full, else 0 */

    DataFact data;
    bool sealed;
    bool prepared;    /* this node's unsealed stamp names the roster's generation */
    bool saw_cluster; /* this node's stamp names a formed cluster */

    RosterFact roster;
    bool claim_expired;
    bool same_cluster; /* the roster's cluster id is that of the data */
    bool other_voters; /* the roster lists another node that has data */
    bool removal_pending;
    EntryFact entry;
    bool entry_has_id, entry_id_matches, entry_address_matches;
    bool may_rebind; /* no third node holds the moved data's entry, and it is not being removed */

    bool running;
    Standing standing;
    uint64_t voters;

    /* These cost requests, so they are gathered only when a decision asks, by ACTION_ASK_*. */
    bool peers_asked, holder_asked, quorum_asked;
    PeerAnswer peers;  /* the most cautious answer among Peers= */
    PeerAnswer holder; /* whether the member in question still runs at the address in its entry */
    bool quorum;
    bool blocker_expired; /* another's unfinished join has been in the way, and down, for ReapAfter= */

    /* For the reasons only. */
    const char *engine, *name, *data_directory, *store;
    const char *data_cluster_id, *roster_cluster_id, *claimant, *stamp_node;
    const char *data_detail, *roster_detail, *engine_detail, *asked_detail;
} ClusterFacts;

typedef enum {
    ACTION_WAIT,
    ACTION_REFUSE,
    ACTION_ASK_PEERS,
    ACTION_ASK_HOLDER,
    ACTION_ASK_QUORUM,
    ACTION_CLAIM,
    ACTION_PREPARE,
    ACTION_FOUND,
    ACTION_COMMIT,
    ACTION_RECORD, /* write this node's entry as it now is */
    ACTION_JOIN,
    ACTION_SEAL,
    ACTION_START,
    ACTION_TEND,
    ACTION_RESTAMP, /* make data that is proven to be this node's say so */
    ACTION_REBIND,
    ACTION_RECREATE_ROSTER,
    ACTION_SET_ASIDE,
    ACTION_RETIRE_OWN_ENTRY,
    ACTION_RETIRE_BLOCKER,
    ACTION_FINISH_REMOVAL,
} ClusterAction;

typedef struct ClusterDecision {
    ClusterAction action;
    char reason[ERROR_TEXT_MAX];
} ClusterDecision;

ClusterDecision cluster_decide(const ClusterFacts *facts);

/* Whether the node may call itself a member now. The store being down does not prevent it. */
bool cluster_is_ready(const ClusterFacts *facts);

/* As `muster plan` prints it. */
const char *cluster_action_name(ClusterAction action);
