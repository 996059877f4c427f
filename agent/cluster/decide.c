/* How a node that is not yet a member becomes one: by founding, by joining, or by taking over moved data. */
#include "cluster/decide_parts.h"

ClusterDecision choose(ClusterAction action, const char *format, ...) {
    ClusterDecision decision = { .action = action };
    va_list args;

    va_start(args, format);
    str_vformat(decision.reason, sizeof(decision.reason), format, args);
    va_end(args);
    return decision;
}

ClusterDecision set_aside_as_removed(const char *reason) {
    ClusterDecision decision = choose(ACTION_SET_ASIDE, "%s", reason);

    decision.as_removed = true;
    return decision;
}

ClusterDecision refuse_rival_cluster(const ClusterFacts *f) {
    return choose(ACTION_REFUSE,
                  "the data in %s belongs to cluster %s, but the roster in %s names cluster %s; the data is "
                  "kept. Correct Store=, or move the data away to join the other cluster",
                  f->data_directory, f->data_cluster_id, f->store, f->roster_cluster_id);
}

static ClusterDecision decide_without_roster(const ClusterFacts *f) {
    if (!f->voter || !f->may_found)
        return choose(ACTION_WAIT, "waiting for another node to found the cluster: %s has no roster, and %s",
                      f->store, f->voter ? "Found=never is set" : "a worker never founds");
    if (f->saw_cluster)
        return choose(ACTION_WAIT,
                      "the roster is missing from %s, but this node has seen the cluster formed; restart "
                      "muster on a member to write it again, %s",
                      f->store, ways_out_of_loss(f));
    if (!f->peers_asked)
        return ask(ACTION_ASK_PEERS);

    switch (f->peers) {
    case PEER_NO_CLUSTER:
        return choose(ACTION_CLAIM, "%s has no roster, so this node claims the founding", f->store);
    case PEER_IN_CLUSTER:
        return choose(ACTION_WAIT, "not founding: %s has no roster, but %s; check Store=", f->store,
                      f->asked_detail);
    case PEER_SILENT:
    case PEER_UNCLEAR:
        break;
    }
    return choose(ACTION_WAIT, "not founding, since a peer may be in a cluster: %s", f->asked_detail);
}

static ClusterDecision decide_as_founder(const ClusterFacts *f) {
    /* Only now is it certain that a delayed commit of an earlier claim can no longer land. */
    if (f->data != DATA_NONE && (f->data != DATA_OWN || !f->prepared))
        return choose(ACTION_SET_ASIDE, "the data here is older than this node's claim");
    if (!f->prepared)
        return choose(ACTION_PREPARE, "preparing to found %s cluster %s", f->engine, f->name);
    if (f->data == DATA_NONE || f->standing != STANDING_MEMBER)
        return choose(ACTION_FOUND, "founding %s cluster %s", f->engine, f->name);
    return choose(ACTION_COMMIT, "recording the new cluster in the roster");
}

ClusterDecision decide_about_old_entry(const ClusterFacts *f) {
    if (!f->holder_asked)
        return ask(ACTION_ASK_HOLDER);
    if (f->holder == PEER_IN_CLUSTER)
        return choose(ACTION_REFUSE,
                      "another machine has this node's id: %s; give each its own Id=", f->asked_detail);
    if (f->holder == PEER_UNCLEAR)
        return choose(ACTION_WAIT, "this node's earlier member may still be running: %s", f->asked_detail);
    if (!f->surveyed)
        return ask(ACTION_ASK_SURVEY);

    /* Only its address has changed. That is the end of a learner, but this node may already have a vote. */
    if (f->data == DATA_OWN && f->entry_id_matches && (f->votes || f->only_voters_govern))
        return choose(ACTION_RECORD, "recording this node's new address in the roster");

    /* Where a newcomer cannot ask for a quorum, its having been admitted shows one. */
    if (f->quorum || (f->only_voters_govern && f->data == DATA_OWN))
        return choose(ACTION_RETIRE, "this node came back without its earlier member's data");
    if (f->entry == ENTRY_MEMBER && !f->entry_data_lost)
        return choose(ACTION_DECLARE_DATA_LOST, "recording in the roster that this node's data is gone");

    ClusterDecision loss;
    if (decide_about_loss(f, &loss))
        return loss;
    if (f->only_voters_govern)
        return choose(ACTION_JOIN, "joining %s cluster %s", f->engine, f->name);
    return choose(ACTION_WAIT, "this node's data is gone, and replacing its member needs quorum: %s",
                  f->asked_detail);
}

static bool others_have_data(const ClusterFacts *f) {
    FOR_EACH (other, &f->others)
        if (other->member_id[0])
            return true;
    return false;
}

/* Its join would start the engine, but waits for a quorum, and it may have got its vote already. */
static bool may_be_missed(const ClusterFacts *f) {
    return !f->running && f->surveyed && !f->quorum && f->entry_id_matches && f->entry != ENTRY_REMOVING &&
           (removal_pending(f) || !f->entry_address_matches);
}

ClusterDecision decide_as_joiner(const ClusterFacts *f) {
    bool usable = f->data == DATA_OWN && f->same_cluster;
    bool data_lost = f->entry_has_id && !(usable && f->entry_id_matches);

    if (f->voter && !others_have_data(f) && !usable)
        return choose(ACTION_REFUSE,
                      "cluster %s is lost: the roster in %s lists no other voter, and its data is not in %s. "
                      "Bring that data back, %s",
                      f->name, f->store, f->data_directory, ways_out_of_loss(f));
    if (f->data == DATA_COPIED || f->data == DATA_MOVED)
        return choose(ACTION_SET_ASIDE, "the data here is a copy of what node %s made", f->stamp_node);
    if (f->data == DATA_OWN && !f->same_cluster)
        return choose(ACTION_SET_ASIDE, "another node's founding won");
    if (f->standing == STANDING_REMOVED && f->data == DATA_OWN)
        return set_aside_as_removed("the cluster removed this node's unfinished join");
    if (f->data == DATA_NONE && !f->prepared)
        return choose(ACTION_PREPARE, "preparing to join %s cluster %s", f->engine, f->name);

    if (f->voter) {
        ClusterDecision decision;
        if (f->stalled && !f->surveyed)
            return ask(ACTION_ASK_SURVEY);
        if (f->surveyed && decide_about_loss(f, &decision))
            return decision;
        if (usable && may_be_missed(f))
            return choose(ACTION_START, "starting %s, since quorum may need this node's vote", f->engine);
        if (removal_pending(f))
            return choose(ACTION_FINISH_REMOVAL, "finishing a removal that the roster records");
        if (data_lost || (f->entry == ENTRY_JOINING && !f->entry_address_matches))
            return decide_about_old_entry(f);
        if (f->entry == ENTRY_NONE || (usable && !f->entry_has_id))
            return choose(ACTION_RECORD, "recording this node's join in the roster");

        /* A dead voter can keep its replacement out, and idle members take seconds to notice one. */
        if (f->data == DATA_NONE && f->quorum && decide_about_dead_voters(f, &decision))
            return decision;
    }
    if (!usable || f->standing != STANDING_MEMBER)
        return choose(ACTION_JOIN, "joining %s cluster %s", f->engine, f->name);

    /* The entry first: its swap fails if someone has marked this join as abandoned meanwhile. */
    if (f->voter && f->entry != ENTRY_MEMBER)
        return choose(ACTION_RECORD, "recording this node's membership in the roster");
    return choose(ACTION_SEAL, "stamping the data as this member's");
}

static ClusterDecision decide_about_foreign_data(const ClusterFacts *f) {
    if (f->same_cluster && f->entry_id_matches)
        return choose(ACTION_RESTAMP, "the data has no stamp, but the roster shows that it is this node's");
    return choose(ACTION_REFUSE,
                  "%s holds data of %s cluster %s that muster did not make (the roster names %s); it is left "
                  "alone. Take it over with muster adopt, move it away, or use another directory",
                  f->data_directory, f->engine, f->data_cluster_id,
                  f->roster == ROSTER_FORMED ? f->roster_cluster_id : "no cluster");
}

/* A member's volume, now on this node. */
static ClusterDecision decide_about_moved_data(const ClusterFacts *f) {
    if (f->superseded && f->roster == ROSTER_FORMED)
        return decide_as_joiner(f);
    if (rival_cluster(f))
        return refuse_rival_cluster(f);

    /* A worker has no entry to move, so the leader could take its old VM's end for its own. */
    if (f->roster != ROSTER_FORMED && !f->voter)
        return choose(ACTION_WAIT,
                      "the data here is node %s's, and %s has no formed roster to join by; if it is missing, "
                      "restart muster on a member to write it again",
                      f->stamp_node, f->store);
    if (f->roster != ROSTER_FORMED)
        return choose(ACTION_RESTAMP, "this volume has moved here from node %s", f->stamp_node);
    if (!f->may_rebind)
        return decide_as_joiner(f);

    /* Serial numbers that people assign can repeat, and then a clone looks like a move. */
    if (!f->holder_asked)
        return ask(ACTION_ASK_HOLDER);
    if (f->holder == PEER_IN_CLUSTER)
        return decide_as_joiner(f);
    if (f->holder == PEER_UNCLEAR || (f->holder == PEER_NO_CLUSTER && f->rebound_elsewhere))
        return choose(ACTION_WAIT, "another node may be running, or starting, with this data: %s",
                      f->asked_detail);
    return choose(ACTION_REBIND, "this volume has moved here from node %s", f->stamp_node);
}

ClusterDecision cluster_decide(const ClusterFacts *f) {
    ClusterDecision decision;

    if (f->data == DATA_UNKNOWN)
        return choose(ACTION_WAIT, "%s", f->data_detail);
    if (decide_about_leaving(f, &decision))
        return decision;
    if (f->data == DATA_OWN && f->sealed)
        return decide_as_member(f);
    if (f->roster == ROSTER_UNKNOWN)
        return choose(ACTION_WAIT, "waiting for the roster: %s", f->roster_detail);
    if (f->data == DATA_FOREIGN)
        return decide_about_foreign_data(f);
    if (f->data == DATA_MOVED && (f->sealed || f->same_cluster))
        return decide_about_moved_data(f);

    switch (f->roster) {
    case ROSTER_FORMED:
        return decide_as_joiner(f);
    case ROSTER_ABSENT:
        return decide_without_roster(f);
    case ROSTER_CLAIMED_BY_ME:
        if (f->voter && f->may_found)
            return decide_as_founder(f);
        break;
    case ROSTER_CLAIMED_BY_OTHER:
    case ROSTER_UNKNOWN:
        break;
    }
    if (f->claim_expired && f->voter && f->may_found && !f->saw_cluster)
        return choose(ACTION_CLAIM, "node %s has not finished founding, so this node takes over",
                      f->claimant);
    return choose(ACTION_WAIT, "waiting for node %s to found the cluster", f->claimant);
}

const char *cluster_action_name(ClusterAction action, const ClusterFacts *f) {
    if (action == ACTION_PREPARE && f->roster != ROSTER_FORMED)
        return "found";

    switch (action) {
    case ACTION_REFUSE:
        return "refuse";
    case ACTION_CLAIM:
    case ACTION_FOUND:
    case ACTION_COMMIT:
        return "found";
    case ACTION_PREPARE:
    case ACTION_JOIN:
        return "join";
    case ACTION_RECORD:
    case ACTION_DECLARE_DATA_LOST:
    case ACTION_SEAL:
    case ACTION_RESTAMP:
    case ACTION_REBIND:
    case ACTION_RECREATE_ROSTER:
    case ACTION_ENTER_OTHERS:
        return "record";
    case ACTION_START:
        return "start";
    case ACTION_TEND:
    case ACTION_STAY_OUT:
    case ACTION_STAY_AS_LAST:
        return "none";
    case ACTION_ANNOUNCE_LEAVING:
    case ACTION_LEAVE:
        return "leave";
    case ACTION_SET_ASIDE:
        return "set-aside";
    case ACTION_RETIRE:
    case ACTION_PRUNE:
    case ACTION_FINISH_REMOVAL:
        return "remove";
    case ACTION_WAIT:
    case ACTION_ASK_PEERS:
    case ACTION_ASK_HOLDER:
    case ACTION_ASK_SURVEY:
        break;
    }
    return "wait";
}
