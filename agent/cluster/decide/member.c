#include "cluster/decide/member.h"

#include <inttypes.h>

#include "cluster/decide/others.h"

/* A stranger's roster is only a record, which a quorum outranks. Without a store, it stands for peers that
 * have been seen in another cluster. */
static bool must_yield_to_rival(const ClusterFacts *f) {
    return rival_cluster(f) && (f->storeless || f->standing != STANDING_MEMBER);
}

bool cluster_is_ready(const ClusterFacts *f) {
    bool leaving = (f->entry >= ENTRY_LEAVING && f->entry_member == NAMES_THIS_MEMBER) ||
                   (f->leave != LEAVE_UNWANTED && !(is_voter(f) && f->voters == 1));
    bool may_be_given_up = f->fate == FATE_REPLACED ||
                           (is_voter(f) && (f->fate >= FATE_GIVEN_UP || f->look == LOOK_DUE_AFTER_PAUSE));

    return is_sealed_member(f) && f->standing == STANDING_MEMBER && !f->is_coming_up && !may_be_given_up &&
           !must_yield_to_rival(f) && !leaving && f->voters >= f->voters_wanted;
}

bool cluster_is_whole(const ClusterFacts *f, Error *why) {
    bool unread = f->roster == ROSTER_UNKNOWN && f->roster_problem->text[0];

    if (rival_cluster(f))
        return error_set(
            why, false,
            "this is a member of cluster %s, but %s names cluster %s; correct Store=, or stop the "
            "other cluster and delete what it has stored",
            f->data_cluster_id, f->store, f->roster_cluster_id);
    if (!is_voter(f))
        return true;
    if (f->roster != ROSTER_FORMED)
        return error_set(why, false, "without the roster, it is not known whether a voter is leaving%s%s",
                         unread ? ": " : "", unread ? f->roster_problem->text : "");
    if (!has_quorum(f))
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

/* Voters that come back together would have a quorum, and serve a cluster that has been given up. */
ClusterDecision decide_about_start(const ClusterFacts *f) {
    bool in_doubt = is_voter(f) && !f->storeless && f->look != LOOK_TAKEN && f->old_peers != OLD_PEERS_QUORUM;

    if (in_doubt && f->old_peers == OLD_PEERS_UNASKED)
        return ask(ACTION_ASK_OLD_PEERS);
    if (in_doubt && f->old_peers == OLD_PEERS_MOVED_ON)
        return decision_to(ACTION_WAIT,
                           "not starting %s until the store says whether cluster %s was given up, "
                           "since %s: %s",
                           f->engine, f->data_cluster_id, f->asked_detail, f->roster_problem->text);
    if (in_doubt && f->look != LOOK_MISSED)
        return decision_to(ACTION_WAIT,
                           "giving the store some time to say whether this cluster was given up: %s",
                           f->roster_problem->text);
    return decision_to(ACTION_START, "starting %s from this node's own data", f->engine);
}

static ClusterDecision decide_without_quorum(const ClusterFacts *f) {
    ClusterDecision decision;

    if (is_voter(f) && f->roster == ROSTER_FORMED) {
        if (f->entry == ENTRY_MEMBER && f->entry_member == NAMES_THIS_MEMBER &&
            (f->entry_place == PLACE_OUTDATED || f->entry_data_lost))
            return decision_to(ACTION_RECORD, "recording this node's new address in the roster");

        /* A roster that was written back may be older than this volume's move, and its old VM is gone. */
        if (f->entry == ENTRY_NONE && f->data_has_entry && f->rebinding != REBINDING_BARRED)
            return decision_to(ACTION_RECORD, "recording in the roster that this node has the member's data");
        if (f->survey == SURVEY_DUE)
            return ask(ACTION_ASK_SURVEY);

        /* An engine learns of its removal only from a peer that it knows, and all of those may be gone. */
        if (has_quorum(f) && f->rank == RANK_UNLISTED)
            return set_aside_as_removed("the cluster has removed this member");
        if (decide_about_loss(f, &decision))
            return decision;
    }
    return decision_to(ACTION_TEND, "waiting for %s: %s", f->engine, f->engine_detail);
}

static bool entry_is_true(const ClusterFacts *f) {
    return f->entry == ENTRY_MEMBER && f->entry_member == NAMES_THIS_MEMBER &&
           f->entry_place == PLACE_SETTLED && !f->entry_data_lost;
}

ClusterDecision decide_as_member(const ClusterFacts *f) {
    ClusterDecision decision;

    if (f->standing == STANDING_REMOVED && !rival_cluster(f))
        return set_aside_as_removed("the cluster has removed this member");
    if (!f->running)
        return decide_about_start(f);
    if (must_yield_to_rival(f))
        return refuse_rival_cluster(f);
    if (f->standing != STANDING_MEMBER)
        return decide_without_quorum(f);
    if (is_voter(f) && f->look == LOOK_DUE_AFTER_PAUSE)
        return decision_to(ACTION_WAIT,
                           "this node was paused, and asks the store whether its cluster has been "
                           "given up meanwhile: %s",
                           f->roster_problem->text);

    if (is_voter(f) && !has_surveyed(f))
        return ask(ACTION_ASK_SURVEY);
    if (is_voter(f) && f->fate == FATE_CURRENT && has_quorum(f)) {
        if (f->entry != ENTRY_REMOVING && !entry_is_true(f))
            return decision_to(ACTION_RECORD, "bringing this node's roster entry up to date");
        if (decide_about_others(f, &decision))
            return decision;
    }
    if (f->is_coming_up)
        return decision_to(ACTION_TEND, "waiting for %s: %s", f->engine, f->engine_detail);
    if (f->voters < f->voters_wanted)
        return decision_to(ACTION_TEND, "waiting for %" PRIu64 " voters (ReadyWhen=full); there are %" PRIu64,
                           f->voters_wanted, f->voters);
    return decision_to(ACTION_TEND, "this node is a member of %s cluster %s", f->engine, f->name);
}
