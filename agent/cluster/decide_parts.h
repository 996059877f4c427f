/* What the files of the decision share. */
#pragma once

#include "base/strings.h"
#include "cluster/decide.h"

PRINTF_LIKE(2) ClusterDecision choose(ClusterAction action, const char *format, ...);

static inline ClusterDecision ask(ClusterAction question) {
    return (ClusterDecision){ .action = question };
}

static inline bool rival_cluster(const ClusterFacts *f) {
    return f->roster == ROSTER_FORMED && !f->same_cluster;
}

static inline const char *name_of(const OtherNode *other) {
    return other->node[0] ? other->node : other->member_id;
}

/* Ends a list of remedies. */
static inline const char *ways_out_of_loss(const ClusterFacts *f) {
    return f->can_restore
               ? "go on from a survivor's data or a snapshot with: muster restore, or start an empty "
                 "cluster with: muster found"
               : "or start an empty cluster with: muster found";
}

ClusterDecision set_aside_as_removed(const char *reason);
ClusterDecision refuse_rival_cluster(const ClusterFacts *f);

/* The roster has an entry for this node that describes a member whose data is not here. */
ClusterDecision decide_about_old_entry(const ClusterFacts *f);

const OtherNode *other_with_entry(const ClusterFacts *f, EntryFact entry);
bool removal_pending(const ClusterFacts *f);

/* A node that is no finished member of the formed roster's cluster. */
ClusterDecision decide_as_joiner(const ClusterFacts *f);

/* A node whose own data is sealed. */
ClusterDecision decide_as_member(const ClusterFacts *f);

/* A node that is to leave. False when it has first to deal with something else. */
bool decide_about_leaving(const ClusterFacts *f, ClusterDecision *ret);

/* After a survey that found quorum: true, with the removal to make next, if one is due. */
bool decide_about_others(const ClusterFacts *f, ClusterDecision *ret);

/* The same for voters alone, with no removal pending. A newcomer could take its own learner for a stray. */
bool decide_about_dead_voters(const ClusterFacts *f, ClusterDecision *ret);

/* After a survey: true, with the refusal, if quorum is gone and cannot come back by itself. */
bool decide_about_loss(const ClusterFacts *f, ClusterDecision *ret);
