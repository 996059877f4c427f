/* What a node has just seen of itself, the roster and its cluster.
 * Zero is the cautious value of every fact, so a forgotten field founds, evicts and moves nothing. */
#pragma once

#include "base/clock.h"
#include "roster/member.h"
#include "roster/standing.h"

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

/* A node's entry in a formed roster. */
typedef enum {
    ENTRY_NONE,
    ENTRY_JOINING,
    ENTRY_MEMBER,
    ENTRY_LEAVING,
    ENTRY_REMOVING
} EntryFact;

/* By the word of a quorum. */
typedef enum {
    PRESENCE_UNKNOWN,
    PRESENCE_UP,
    PRESENCE_DOWN,
    PRESENCE_UNLISTED
} Presence;

/* Another node: one with a roster entry, or a member without one that votes or is down. */
typedef struct OtherNode {
    char node[ID_SIZE], member_id[ID_SIZE]; /* "" when not known */
    EntryFact entry;
    bool moved, data_lost; /* as its entry declares */
    Presence presence;
    bool votes, is_worker;
    Usec down_for;
    bool gone; /* its VM was seen terminated, or has long been absent; a stopped VM is not gone */
} OtherNode;

typedef struct ClusterFacts {
    bool voter, may_found, can_restore;
    bool storeless;          /* no other node sees what this one writes into the roster */
    bool only_voters_govern; /* so for any other node `quorum` is always false */
    uint64_t voters_wanted;  /* for readiness: Size= with ReadyWhen=full, else 0 */
    Usec reap_after, prune_after;
    const char *leave_reason; /* NULL unless this node is to leave */
    bool under_notice;        /* and the cloud is about to end its VM */

    DataFact data;
    bool sealed;
    bool prepared;    /* this node's unsealed stamp names the roster's generation */
    bool saw_cluster; /* this node's stamp names a formed cluster that nobody has given up */

    RosterFact roster;
    bool rebuilding; /* this node has written it anew, and has yet to enter the other voters */
    bool claim_expired;
    bool same_cluster; /* the roster's cluster id is that of the data */
    bool superseded;   /* an operator has founded another cluster in place of the data's */
    bool replaced;     /* and that one was formed, whatever has become of it since */
    EntryFact entry;
    bool entry_has_id, entry_id_matches, entry_address_matches;
    bool entry_moved, entry_data_lost;
    bool may_rebind;        /* the moved data's entry is not on its way out, and this node has no other */
    bool rebound_elsewhere; /* a third node holds that entry, and never got to stamp this data */
    struct {
        OtherNode *items;
        size_t count;
    } others;

    bool running;
    Standing standing;
    uint64_t voters;
    bool stalled; /* no progress for a while, or just turned away: time to ask what is in the way */

    /* These cost requests, so they are gathered only when a decision asks, by ACTION_ASK_*. */
    bool peers_asked, holder_asked, surveyed;
    PeerAnswer peers;  /* the most cautious answer among Peers= */
    PeerAnswer holder; /* whether the member in question still runs at the address in its entry */
    bool quorum;       /* this and the next come from the survey, as do the others' presence and VMs */
    bool listed, votes, leads;

    /* For the reasons only. What is lent lasts as long as the Cluster; the roster does not, so its ids are
     * copied. */
    char roster_cluster_id[ID_SIZE], claimant[ID_SIZE];
    const char *engine, *name, *data_directory, *store;
    const char *data_cluster_id, *stamp_node;
    const char *data_detail, *roster_detail, *engine_detail, *asked_detail;
} ClusterFacts;
