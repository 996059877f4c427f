#include "cluster/storeless/entries.h"

#include "base/memory.h"
#include "config/value.h"

static bool has_room(const Roster *roster) {
    return roster->voters.count < ROSTER_VOTERS_MAX - 1;
}

static bool is_listed_at(const Roster *roster, const Endpoint *endpoint) {
    FOR_EACH (voter, &roster->voters)
        if (voter->member_id[0] && endpoint_equal(&voter->endpoint, endpoint))
            return true;
    return false;
}

void entries_from_sightings(Roster *roster, const Viewpoint *from) {
    for (size_t i = roster->voters.count; i-- > 0;) {
        Voter *voter = &roster->voters.items[i];
        if (str_eq(voter->node, voter->member_id) && voter->state != VOTER_REMOVING)
            roster_drop(roster, voter);
    }

    FOR_EACH (peer, from->peers) {
        const PeerView *view = &peer->view;
        if (view->answer == PEER_NO_CLUSTER || view->answer == PEER_SILENT || !has_room(roster) ||
            (view->cluster_id[0] && !str_eq(view->cluster_id, roster->cluster_id)) ||
            is_listed_at(roster, &peer->endpoint))
            continue;

        /* One that cannot be understood may only be waiting for this node to show a certificate. */
        Voter contact = { .endpoint = peer->endpoint, .state = VOTER_MEMBER };
        if (name_is_valid(view->member_id))
            STR_COPY(contact.member_id, view->member_id);
        else
            STR_FORMAT(contact.member_id, "peer-%td", peer - from->peers->items + 1);
        STR_COPY(contact.node, contact.member_id);

        Voter *known = roster_find_member(roster, contact.member_id);
        if (known && !str_eq(known->node, from->node))
            known->endpoint = contact.endpoint;
        else if (!known && !roster_find_node(roster, contact.node))
            *APPEND(&roster->voters) = contact;
    }
}

static bool votes(const Member *member) {
    return member->role == ROLE_VOTER;
}

/* A worker's own word is not enough to get it promoted: the operator must have listed its address. */
static bool is_joining(const Member *member, const Viewpoint *from) {
    if (member->role == ROLE_LEARNER)
        return true;
    FOR_EACH (peer, from->peers)
        if (member->wants_vote && str_eq(peer->endpoint.address, member->endpoint.address))
            return true;
    return false;
}

/* The proof for removing a voter that its node cannot give itself, where only voters govern. */
static bool came_back_without_data(const Member *old, const Members *members, const Viewpoint *from) {
    FOR_EACH (member, members)
        if (old->node[0] && str_eq(member->node, old->node) && !votes(member) &&
            member->health == MEMBER_UP && is_joining(member, from))
            return old->health == MEMBER_DOWN;
    return false;
}

/* False for a member that gets no entry. */
static bool judge(const Member *member, const Voter *earlier, const Members *members, const Viewpoint *from,
                  VoterState *ret) {
    /* Nothing tells a member of its mark, so one that has come back is spared. */
    if ((earlier && earlier->state == VOTER_REMOVING && member->health != MEMBER_UP) ||
        (votes(member) && came_back_without_data(member, members, from)))
        *ret = VOTER_REMOVING;
    else if (votes(member) || (earlier && earlier->state == VOTER_MEMBER && member->role != ROLE_LEARNER))
        *ret = VOTER_MEMBER; /* one that has stepped down is not promoted again */
    else if (is_joining(member, from))
        *ret = VOTER_JOINING;
    else
        return false;
    return true;
}

static Voter entry_of(const Member *member, VoterState state, const Viewpoint *from) {
    Voter entry = { .endpoint = member->endpoint, .state = state };

    STR_COPY(entry.node, member->node);
    STR_COPY(entry.member_id, member->id);
    entry.endpoint.client_port = entry.endpoint.client_port ?: from->self->client_port;
    entry.endpoint.peer_port = entry.endpoint.peer_port ?: from->self->peer_port;
    return entry;
}

static void add_member(Roster *roster, const Member *member, VoterState state, const Viewpoint *from) {
    Voter entry = entry_of(member, state, from), *mine = roster_find_node(roster, from->node);
    bool has_own_name = str_eq(member->node, from->node), holds_it = str_eq(member->id, from->member_id);

    if ((mine && str_eq(mine->member_id, member->id)) || (has_own_name && holds_it) ||
        (!votes(member) && endpoint_equal(&entry.endpoint, from->self)))
        return;

    /* This node's earlier member, whose data is gone. */
    if (has_own_name && votes(member) && (!mine || !mine->member_id[0])) {
        *(mine ?: APPEND(&roster->voters)) = entry;
        return;
    }

    /* Members that were added by hand may have any name, or share one. */
    if (has_own_name || !name_is_valid(entry.node) || roster_find_node(roster, entry.node))
        STR_COPY(entry.node, member->id);
    if (has_room(roster) && !roster_find_node(roster, entry.node))
        *APPEND(&roster->voters) = entry;
}

void entries_from_members(Roster *roster, const Members *members, const Viewpoint *from) {
    const Roster earlier = *roster;
    const Voter *mine = roster_find_node(&earlier, from->node);

    roster->voters = (typeof(roster->voters)){ 0 };
    if (mine)
        *APPEND(&roster->voters) = *mine;
    FOR_EACH (member, members) {
        VoterState state = VOTER_MEMBER;
        if (name_is_valid(member->id) && str_only(member->endpoint.address, LETTERS DIGITS ".:-") &&
            judge(member, roster_find_member(&earlier, member->id), members, from, &state))
            add_member(roster, member, state, from);
    }
    free(earlier.voters.items);
}
