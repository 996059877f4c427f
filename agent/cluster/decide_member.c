/* A member's decisions: starting, keeping its entry true, and when it is ready. */
#include <inttypes.h>

#include "cluster/decide_parts.h"

bool cluster_is_ready(const ClusterFacts *f) {
    bool leaving = f->entry == ENTRY_LEAVING || f->entry == ENTRY_REMOVING ||
                   (f->leave_reason && !(f->voter && f->voters == 1));

    return f->data == DATA_OWN && f->sealed && f->standing == STANDING_MEMBER && !rival_cluster(f) &&
           !leaving && f->voters >= f->voters_wanted;
}

bool cluster_is_whole(const ClusterFacts *f, Error *why) {
    bool unread = f->roster == ROSTER_UNKNOWN && !str_empty(f->roster_detail);

    if (!f->voter)
        return true;
    if (f->roster != ROSTER_FORMED)
        return error_set(why, false, "without the roster, it is not known whether a voter is leaving%s%s",
                         unread ? ": " : "", unread ? f->roster_detail : "");
    if (!f->quorum)
        return error_set(why, false, "the other voters could not be listed");

    FOR_EACH (other, &f->others) {
        const char *name = name_of(other);
        if (other->entry == ENTRY_LEAVING || other->entry == ENTRY_REMOVING)
            return error_set(why, false, "voter %s is on its way out", name);
        if (other->votes && other->presence != PRESENCE_UP)
            return error_set(why, false, "voter %s is down; if it is gone for good, run: muster remove %s",
                             name, name);
    }
    return true;
}

static ClusterDecision decide_without_quorum(const ClusterFacts *f) {
    ClusterDecision decision;

    if (f->voter && f->roster == ROSTER_FORMED) {
        if (f->entry == ENTRY_MEMBER && f->entry_id_matches &&
            (!f->entry_address_matches || f->entry_data_lost))
            return choose(ACTION_RECORD, "recording this node's new address in the roster");
        if (f->stalled && !f->surveyed)
            return ask(ACTION_ASK_SURVEY);

        /* An engine learns of its removal only from a peer that it knows, and all of those may be gone. */
        if (f->quorum && !f->listed)
            return set_aside_as_removed("the cluster has removed this member");
        if (f->surveyed && decide_about_loss(f, &decision))
            return decision;
    }
    return choose(ACTION_TEND, "waiting for %s: %s", f->engine, f->engine_detail);
}

/* Nothing here waits for the store. */
ClusterDecision decide_as_member(const ClusterFacts *f) {
    bool claimed = f->roster == ROSTER_CLAIMED_BY_OTHER || f->roster == ROSTER_CLAIMED_BY_ME;
    ClusterDecision decision;

    if (f->superseded && (f->replaced || f->roster == ROSTER_FORMED ||
                          (f->roster == ROSTER_CLAIMED_BY_ME && f->standing != STANDING_MEMBER)))
        return choose(ACTION_SET_ASIDE, "an operator has founded or restored a cluster in place of this one");
    if (f->standing == STANDING_REMOVED && !rival_cluster(f))
        return set_aside_as_removed("the cluster has removed this member");
    if (!f->running)
        return choose(ACTION_START, "starting %s from this node's own data", f->engine);
    if (rival_cluster(f))
        return refuse_rival_cluster(f);

    /* A live quorum outranks a newcomer's claim on a roster that had been deleted. */
    if (f->voter && (f->roster == ROSTER_ABSENT || (claimed && f->standing == STANDING_MEMBER)))
        return choose(ACTION_RECREATE_ROSTER, "the roster of this member's cluster is missing from %s",
                      f->store);
    if (f->standing != STANDING_MEMBER)
        return decide_without_quorum(f);

    if (f->voter && !f->surveyed)
        return ask(ACTION_ASK_SURVEY);
    if (f->voter && f->roster == ROSTER_FORMED && f->quorum) {
        if (f->entry != ENTRY_REMOVING && (f->entry != ENTRY_MEMBER || !f->entry_id_matches ||
                                           !f->entry_address_matches || f->entry_moved || f->entry_data_lost))
            return choose(ACTION_RECORD, "bringing this node's roster entry up to date");
        if (decide_about_others(f, &decision))
            return decision;
        if (f->rebuilding && other_with_entry(f, ENTRY_NONE))
            return choose(ACTION_ENTER_OTHERS, "entering the other voters in the roster");
    }
    if (f->voters < f->voters_wanted)
        return choose(ACTION_TEND, "waiting for %" PRIu64 " voters (ReadyWhen=full); there are %" PRIu64,
                      f->voters_wanted, f->voters);
    return choose(ACTION_TEND, "this node is a member of %s cluster %s", f->engine, f->name);
}
