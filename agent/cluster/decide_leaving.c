/* Leaving: announce it in the roster, one voter at a time and only while the rest keep quorum. */
#include "cluster/decide_parts.h"

static ClusterDecision stay_out(const ClusterFacts *f, const char *why) {
    return choose(ACTION_STAY_OUT, "this node is out of cluster %s, since %s", f->name, why);
}

static ClusterDecision decide_as_last_voter(const ClusterFacts *f) {
    const OtherNode *joiner = other_with_entry(f, ENTRY_JOINING);

    /* The others left in the middle of its join, and newcomers look for a finished member. */
    if (!f->sealed)
        return decide_as_joiner(f);
    return joiner ? choose(ACTION_TEND, "waiting to leave until node %s has joined", joiner->node)
                  : choose(ACTION_STAY_AS_LAST, "the last voter never leaves");
}

static ClusterDecision decide_as_listed_voter(const ClusterFacts *f, const char *why) {
    const OtherNode *ahead = other_with_entry(f, ENTRY_LEAVING);
    size_t remaining = 0, up = 0;
    ClusterDecision decision;

    if (decide_about_others(f, &decision))
        return decision;

    /* A voter leaves through the others, and finds them only in the roster. */
    if (f->rebuilding && other_with_entry(f, ENTRY_NONE))
        return choose(ACTION_ENTER_OTHERS, "entering the other voters in the roster");

    FOR_EACH (other, &f->others) {
        remaining += other->votes;
        up += other->votes && other->presence == PRESENCE_UP;
    }
    if (f->votes && remaining == 0)
        return decide_as_last_voter(f);
    if (f->votes && up <= remaining / 2)
        return choose(ACTION_TEND, "waiting to leave: with %zu of the other %zu voters up, quorum would go",
                      up, remaining);

    /* Others may be leaving unseen. While all are up, no number of departures costs quorum. */
    if (f->votes && f->storeless && up < remaining)
        return choose(ACTION_TEND,
                      "waiting to leave: without a store, every other voter must be up or removed");
    if (f->entry == ENTRY_LEAVING)
        return choose(ACTION_LEAVE, "leaving cluster %s, since %s", f->name, why);
    if (f->entry == ENTRY_NONE || !f->entry_address_matches)
        return choose(ACTION_RECORD, "bringing this node's roster entry up to date");
    if (ahead)
        return choose(ACTION_TEND, "waiting to leave until node %s has left", ahead->node);
    return choose(ACTION_ANNOUNCE_LEAVING, "leaving cluster %s, since %s", f->name, why);
}

static bool has_old_entry(const ClusterFacts *f) {
    return (f->entry == ENTRY_JOINING || f->entry == ENTRY_MEMBER) && f->entry_has_id && !f->entry_id_matches;
}

/* While its VM lives, nobody else can prove that its earlier member is dead. */
static ClusterDecision decide_without_data(const ClusterFacts *f, const char *why) {
    if (f->data != DATA_NONE || !has_old_entry(f) || f->under_notice || f->only_voters_govern || f->storeless)
        return stay_out(f, why);
    if (!f->prepared)
        return choose(ACTION_PREPARE, "preparing to withdraw this node's entry, since %s", why);
    if (!f->surveyed)
        return ask(ACTION_ASK_SURVEY);
    if (!f->quorum)
        return stay_out(f, why);
    if (removal_pending(f))
        return choose(ACTION_FINISH_REMOVAL, "finishing a removal that the roster records");
    return decide_about_old_entry(f);
}

static ClusterDecision decide_with_data(const ClusterFacts *f, const char *why) {
    if (!f->voter && f->standing == STANDING_REMOVED)
        return choose(ACTION_SET_ASIDE, "this node has left the cluster");
    if (!f->voter)
        return choose(ACTION_LEAVE, "leaving cluster %s, since %s", f->name, why);
    if (!f->surveyed)
        return ask(ACTION_ASK_SURVEY);
    if (f->quorum && !f->listed && f->entry == ENTRY_JOINING && f->entry_id_matches)
        return choose(ACTION_RETIRE, "withdrawing this node's entry, since %s", why);

    /* The others have seen no change in the cluster, so they may not look at the roster for long. */
    if (f->quorum && !f->listed && f->entry == ENTRY_REMOVING)
        return choose(ACTION_FINISH_REMOVAL, "withdrawing this node's entry, since %s", why);

    /* Nomad lists a removed server again, without a vote, for as long as it seems alive. */
    if (f->quorum && (!f->listed || (f->sealed && !f->votes && f->entry == ENTRY_NONE)))
        return set_aside_as_removed("this node has left the cluster");
    if (f->quorum)
        return decide_as_listed_voter(f, why);

    /* Half-way out, an engine may no longer be able to ask; and quorum may need this member running. */
    if (f->entry == ENTRY_LEAVING && f->running)
        return choose(ACTION_LEAVE, "leaving cluster %s, since %s", f->name, why);
    if (f->only_voters_govern && f->entry == ENTRY_JOINING && !f->entry_has_id)
        return choose(ACTION_RECORD, "recording this node's join in the roster");
    if (f->only_voters_govern && f->entry == ENTRY_NONE && !f->sealed && f->running)
        return choose(ACTION_LEAVE, "leaving cluster %s, since %s", f->name, why);
    if (f->only_voters_govern && f->entry == ENTRY_JOINING && f->entry_id_matches)
        return choose(ACTION_ANNOUNCE_LEAVING, "leaving cluster %s, since %s", f->name, why);
    if (f->only_voters_govern && has_old_entry(f) && !f->sealed && !removal_pending(f))
        return decide_about_old_entry(f);
    if (!f->running)
        return choose(ACTION_START, "starting %s in order to leave", f->engine);
    return choose(ACTION_TEND, "waiting to leave, which needs quorum: %s", f->asked_detail);
}

bool decide_about_leaving(const ClusterFacts *f, ClusterDecision *ret) {
    const char *why = f->leave_reason ?: "the roster says that it had begun to";
    bool has_data = f->data == DATA_OWN && (f->same_cluster || (f->sealed && !rival_cluster(f)));

    if (!f->leave_reason && !(f->entry == ENTRY_LEAVING && has_data))
        return false;

    /* A member goes on serving until the roster can record its leaving. */
    if (has_data && f->voter && f->roster != ROSTER_FORMED)
        return false;

    if (has_data)
        *ret = decide_with_data(f, why);
    else if (f->data == DATA_OWN && f->roster == ROSTER_UNKNOWN)
        *ret = choose(ACTION_WAIT, "waiting for the roster in order to leave: %s", f->roster_detail);
    else if (f->data == DATA_OWN && f->voter && (f->saw_cluster || f->voters > 1) &&
             f->roster != ROSTER_FORMED)
        *ret = choose(ACTION_WAIT,
                      "waiting to leave: this node may have a vote, and the roster is missing from %s; "
                      "restart muster on a member to write it again",
                      f->store);
    else if (f->entry_address_matches &&
             (f->entry == ENTRY_LEAVING || (f->entry == ENTRY_JOINING && !f->entry_has_id)))
        *ret = choose(ACTION_RETIRE, "withdrawing this node's entry, since %s", why);
    else
        *ret = decide_without_data(f, why);
    return true;
}
