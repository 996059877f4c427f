#include "engine/nomad/server.h"

#include "base/memory.h"
#include "engine/nomad/api.h"
#include "engine/nomad/contacts.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/disk.h"
#include "engine/nomad/lone.h"

/* Long enough for the roster to have been read again. */
#define GHOST_PATIENCE (2 * SECOND)

#define ENTRY_CHECK_PAUSE MINUTE

/* The leader's list, and the server that it came through. */
typedef struct Listing {
    Endpoint asked;
    NomadServers raft;
} Listing;

static void listing_clear(Listing *listing) {
    nomad_servers_clear(&listing->raft);
}
#define auto_listing CLEANUP(listing_clear)

static void mark_entries(NomadServers *servers, const Roster *roster, const char *cluster_id) {
    bool known = roster && roster->formed && (!cluster_id[0] || str_eq(roster->cluster_id, cluster_id));

    FOR_EACH (server, servers)
        server->has_entry = !known || roster_find_member(roster, server->id);
}

/* Its id shows that it is of this cluster, and not another that has got the address. */
static int ask_status(Nomad *nomad, const Endpoint *agent, const char *id, NomadStatus *ret, Error *err) {
    int r = nomad_get_status(nomad, agent, ret, err);

    if (r < 0)
        return r;
    if (!str_eq(ret->id, id))
        return error_set(err, -EEXIST, "another Nomad than server %s answers at %s", id, agent->address);
    return ret->has_leader ? 0 : error_set(err, -ENOLINK, "Nomad at %s has no leader", agent->address);
}

static bool is_up(Nomad *nomad, const NomadServer *server) {
    return ask_status(nomad, &server->endpoint, server->id, &(NomadStatus){ 0 }, &(Error){ 0 }) >= 0;
}

static int list_through(Nomad *nomad, const Endpoint *agent, const char *id, Listing *ret, Error *err) {
    int r = ask_status(nomad, agent, id, &(NomadStatus){ 0 }, err);

    ret->asked = *agent;
    return r < 0 ? r : nomad_get_raft(nomad, agent, &ret->raft, err);
}

static int list_through_others(Nomad *nomad, const Roster *roster, Listing *ret, Error *err) {
    int r = error_set(err, -EAGAIN, "no other server is known");

    for (size_t i = 0; roster && r < 0 && i < roster->voters.count; i++) {
        size_t index = (nomad->preferred_contact + i) % roster->voters.count;
        const Voter *voter = &roster->voters.items[index];
        if (!voter->member_id[0] || endpoint_equal(&voter->endpoint, &nomad->base.self))
            continue;
        r = list_through(nomad, &voter->endpoint, voter->member_id, ret, err);
        if (r >= 0)
            nomad->preferred_contact = index;
    }
    mark_entries(&ret->raft, roster, nomad->data.cluster_id);
    return r;
}

static int list_through_any(Nomad *nomad, const Roster *roster, Listing *ret, Error *err) {
    EngineData data = nomad->data;
    Error own = { 0 };

    /* A command comes here without having observed. */
    if (!nomad->observed)
        (void) nomad_read_data(&nomad->base, &data, err);
    if (nomad->server && data.present &&
        list_through(nomad, &nomad->base.self, data.member_id, ret, &own) >= 0) {
        mark_entries(&ret->raft, roster, data.cluster_id);
        return 0;
    }

    int r = list_through_others(nomad, roster, ret, err);
    if (r == -EAGAIN && own.text[0])
        *err = own;
    return r;
}

/* A server keeps its name when its volume moves, so whoever writes a deleted roster anew cannot tell its VM.
 */
static bool entry_check_is_due(Nomad *nomad) {
    const NomadServer *mine = nomad_find_id(&nomad->raft, nomad->data.member_id);

    if (!mine || nomad_is_named_after(mine, nomad->base.node_id) ||
        nomad_now(nomad) < nomad->next_entry_check)
        return false;
    nomad->next_entry_check = nomad_now(nomad) + ENTRY_CHECK_PAUSE;
    return true;
}

Standing nomad_observe_server(Nomad *nomad, const Roster *roster, Error *why) {
    NomadStatus status;

    int r = ask_status(nomad, &nomad->base.self, nomad->data.member_id, &status, why);
    nomad->denied = r == -EACCES;
    nomad->answers = r >= 0 || r == -ENOLINK || r == -EACCES;

    /* A restarted server replays its log, tokens included, only once it has a leader. */
    if (r == -ENOLINK || (r == -EACCES && !nomad_knows_leader(nomad, &nomad->base.self)))
        return error_set(why, STANDING_UNKNOWN, "Nomad has no quorum, or has not found its leader");
    if (r == -EACCES)
        return error_wrap(why, STANDING_UNKNOWN, "this server does not know muster's ACL token");
    if (r < 0)
        return STANDING_UNKNOWN;
    if (nomad_get_raft(nomad, &nomad->base.self, &nomad->raft, why) < 0)
        return error_wrap(why, STANDING_UNKNOWN, "no quorum");

    mark_entries(&nomad->raft, roster, nomad->data.cluster_id);
    FOR_EACH (server, &nomad->raft)
        nomad->view.voters += server->votes;
    nomad->view.wants_roster |= entry_check_is_due(nomad);
    return nomad_judge_server(&nomad->raft, &status, &nomad->base.self, why);
}

void nomad_probe(Engine *engine, const Endpoint *peer, PeerView *ret) {
    const Endpoint agent = nomad_endpoint(peer->address, peer->peer_port);
    NomadStatus status = { 0 };
    Error err;

    int r = nomad_get_status(as_nomad(engine), &agent, &status, &err);
    if (r == -EPROTO && nomad_is_client(as_nomad(engine), &agent))
        r = 0;
    *ret = (PeerView){ .answer = r >= 0                                  ? PEER_IN_CLUSTER
                                 : r == -ECONNREFUSED                    ? PEER_NO_CLUSTER
                                 : r == -ETIMEDOUT || r == -EHOSTUNREACH ? PEER_SILENT
                                                                         : PEER_UNCLEAR };
    if (r < 0) {
        STR_COPY(ret->detail, err.text);
        return;
    }

    /* A client has no Raft id, and must not pass for the server whose address it has been given. */
    STR_COPY(ret->member_id, status.id[0] ? status.id : "client");
    STR_FORMAT(ret->detail, "%s is in a Nomad cluster", peer->address);
}

/* ACLs keep Raft's list from a client, but not the voters' addresses, which the roster puts names to. */
static int list_as_client(Nomad *nomad, const Roster *roster, Members *out, Error *err) {
    int r = error_set(err, -EAGAIN, "no server is known");

    for (size_t i = 0; roster && i < roster->voters.count; i++) {
        const Endpoint *agent = &roster->voters.items[i].endpoint;
        auto_servers NomadServers peers = { 0 };
        if ((r = nomad_get_peers(nomad, agent, &peers, err)) < 0)
            continue;
        FOR_EACH (peer, &peers) {
            Member *member = APPEND(out);
            *member = (Member){ .endpoint = peer->endpoint, .role = "voter", .health = "unknown" };
            FOR_EACH (voter, &roster->voters)
                if (endpoint_equal(&voter->endpoint, &peer->endpoint))
                    STR_COPY(member->id, voter->member_id);
        }
        if (!nomad->observed)
            (void) nomad_list_clients(nomad, agent, false, out, &(Error){ 0 });
        return 0;
    }
    return r;
}

int nomad_members(Engine *engine, const Roster *roster, Members *out, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_listing Listing seen = { 0 };
    bool leads = false;

    int r = list_through_any(nomad, roster, &seen, err);
    if (r < 0)
        return nomad->server ? r : list_as_client(nomad, roster, out, err);

    FOR_EACH (server, &seen.raft) {
        Member *member = APPEND(out);
        *member = (Member){ .endpoint = server->endpoint,
                            .role = server->votes ? "voter" : "learner",
                            .leader = server->leads,
                            .health = is_up(nomad, server) ? "up" : "down" };
        STR_COPY(member->id, server->id);
        STR_FORMAT(member->node, "%.*s", (int) nomad_node_in_name(server), server->name);
        leads |= server->leads && str_eq(server->id, nomad->data.member_id);
    }

    /* There can be thousands of clients. Of them, the loop needs only those that the leader may prune. */
    if (!nomad->observed)
        return nomad_list_clients(nomad, &seen.asked, false, out, err);
    if (leads && engine->fleet)
        (void) nomad_list_clients(nomad, &seen.asked, true, out, &(Error){ 0 });
    return 0;
}

/* Out of the pool too, or the leader would take it back as long as it seems alive. */
static int expel(Nomad *nomad, const Endpoint *agent, const NomadServers *raft, const char *id, Error *err) {
    auto_servers NomadServers pool = { 0 };

    int r = nomad_find_id(raft, id) ? nomad_delete_peer(nomad, agent, id, err) : 0;
    if (r >= 0)
        r = nomad_get_pool(nomad, agent, &pool, err);

    const NomadServer *gossiper = nomad_find_id(&pool, id);
    if (r >= 0 && gossiper && gossiper->gossip != GOSSIP_LEAVING && nomad_may_force_out(raft, gossiper))
        r = nomad_force_leave(nomad, agent, gossiper, err);
    return r;
}

static int clear_the_way(Nomad *nomad, const Endpoint *agent, const NomadServers *raft,
                         const NomadServers *pool, Error *err) {
    Admission admission = nomad_decide_admission(raft, pool, nomad->data.member_id, &nomad->base.self);
    const NomadServer *obstacle = admission.obstacle;

    if (admission.move == ADMISSION_GO)
        return 0;

    int r = admission.move == ADMISSION_EXPEL ? expel(nomad, agent, raft, obstacle->id, err) : 0;
    if (r < 0)
        return r;
    if (obstacle->votes)
        return error_set(err, -EAGAIN,
                         "server %s has this node's address, but its data is not here; attach its volume, or "
                         "run: muster remove %s",
                         obstacle->name, obstacle->id);
    return error_set(err, -EAGAIN, "waiting for Nomad to forget server %s, which had this node's address",
                     obstacle->name);
}

int nomad_seek_admission(Nomad *nomad, const Roster *roster, Error *err) {
    auto_listing Listing seen = { 0 };

    int r = list_through_others(nomad, roster, &seen, err);

    /* Each has its own idea of the pool, and any of them may come to lead. */
    FOR_EACH (server, &seen.raft) {
        auto_servers NomadServers pool = { 0 };
        bool answers = r >= 0 && server->votes && nomad_get_pool(nomad, &server->endpoint, &pool, err) >= 0;
        if (r >= 0)
            r = answers || !server->leads
                    ? clear_the_way(nomad, answers ? &server->endpoint : &seen.asked, &seen.raft, &pool, err)
                    : -EAGAIN;
    }
    return r;
}

/* A server has its entry before it first starts, but the roster in memory may be older than that. */
static int expel_if_still_out(Nomad *nomad, const char *id, Error *err) {
    auto_roster Roster *latest = NULL;
    auto_servers NomadServers raft = { 0 };

    int r = roster_read(nomad->base.store, &latest, err);
    if (r != STORE_FOUND || roster_find_member(latest, id))
        return MIN(r, 0);
    r = nomad_get_raft(nomad, &nomad->base.self, &raft, err);

    const NomadServer *listed = nomad_find_id(&raft, id);
    return r < 0 || (listed && listed->votes) ? r : expel(nomad, &nomad->base.self, &raft, id, err);
}

/* The list in memory is older than the pool, and a server may have joined in between. */
static int expel_if_still_unlisted(Nomad *nomad, const char *id, Error *err) {
    auto_servers NomadServers raft = { 0 };

    int r = nomad_get_raft(nomad, &nomad->base.self, &raft, err);
    return r < 0 || nomad_find_id(&raft, id) ? r : expel(nomad, &nomad->base.self, &raft, id, err);
}

/* Left in the pool, one would be put back into Raft by the next leader, or cost its address's next server. */
static int lay_ghost(Nomad *nomad, const Roster *roster, Error *err) {
    auto_servers NomadServers pool = { 0 };

    int r = nomad_get_pool(nomad, &nomad->base.self, &pool, err);
    mark_entries(&pool, roster, nomad->data.cluster_id);

    const NomadServer *ghost = nomad_find_ghost(&nomad->raft, &pool);
    if (!ghost || !str_eq(nomad->ghost, ghost->id))
        nomad->ghost_since = nomad_now(nomad);
    STR_COPY(nomad->ghost, ghost ? ghost->id : NULL);
    if (r < 0 || !ghost)
        return r;
    if (ghost->gossip != GOSSIP_DOWN && (nomad_now(nomad) - nomad->ghost_since < GHOST_PATIENCE ||
                                         nomad_answers_as(nomad, &ghost->endpoint, ghost->id)))
        return 0;
    return nomad_find_id(&nomad->raft, ghost->id) ? expel_if_still_out(nomad, ghost->id, err)
                                                  : expel_if_still_unlisted(nomad, ghost->id, err);
}

int nomad_tend_server(Nomad *nomad, const Roster *roster, Error *err) {
    const NomadServer *mine = nomad_find_id(&nomad->raft, nomad->data.member_id);

    if (!mine)
        return 0;
    if (mine->votes && nomad->view.voters == 1 && !endpoint_equal(&mine->endpoint, &nomad->base.self))
        return nomad_readdress_lone_server(nomad, roster, err);

    int r = nomad->view.standing == STANDING_MEMBER ? nomad_note_servers(nomad, &nomad->raft, err) : 0;
    return r < 0 ? r : lay_ghost(nomad, roster, err);
}

/* Nomad takes a removed server back under its old id, so another node may have finished this removal, and the
 * server may have returned, since the roster was read. */
static int confirm_removal(Nomad *nomad, const Voter *voter, Error *err) {
    auto_roster Roster *latest = NULL;

    int r = roster_read(nomad->base.store, &latest, err);
    const Voter *entry = r == STORE_FOUND ? roster_find_member(latest, voter->member_id) : NULL;
    if (r < 0 || (entry && entry->state == VOTER_REMOVING))
        return r;
    return error_set(err, -EAGAIN, "the roster no longer asks for this removal");
}

int nomad_remove(Engine *engine, const Roster *roster, const Voter *voter, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_listing Listing seen = { 0 };

    /* An entry gets its id before its server first starts. */
    if (!voter->member_id[0])
        return 0;

    int r = str_eq(voter->node, engine->node_id) ? list_through_others(nomad, roster, &seen, err)
                                                 : list_through_any(nomad, roster, &seen, err);
    if (r >= 0 && voter->state == VOTER_REMOVING && nomad_find_id(&seen.raft, voter->member_id))
        r = confirm_removal(nomad, voter, err);
    if (r < 0)
        return r;
    if (!roster_find_member(roster, voter->member_id) && !nomad_find_id(&seen.raft, voter->member_id))
        return nomad_purge_client(nomad, &seen.asked, voter->member_id, err);
    return expel(nomad, &seen.asked, &seen.raft, voter->member_id, err);
}

/* It runs until it is out of Raft, since that change may need its vote. */
int nomad_leave_as_server(Nomad *nomad, const Roster *roster, Error *err) {
    auto_listing Listing seen = { 0 };

    int r = list_through_others(nomad, roster, &seen, err);
    const NomadServer *mine = nomad_find_id(&seen.raft, nomad->data.member_id);
    if (r < 0 || !mine)
        return r;
    if (!mine->votes)
        return nomad_delete_peer(nomad, &seen.asked, mine->id, err);

    /* Nomad guards no change, and the loop may have decided on this one while there was no quorum to ask. */
    const NomadServer *successor = NULL;
    size_t others = 0, up = 0;
    FOR_EACH (server, &seen.raft) {
        if (server == mine || !server->votes)
            continue;
        others++;
        if (is_up(nomad, server) && up++ == 0)
            successor = server;
    }
    if (up <= others / 2)
        return error_set(err, -EAGAIN, "with %zu of the other %zu voters up, quorum would go", up, others);
    return mine->leads && successor ? nomad_transfer_leadership(nomad, successor->id, err)
                                    : nomad_delete_peer(nomad, &seen.asked, mine->id, err);
}

int nomad_stop_removed(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_listing Listing seen = { 0 };

    if (!nomad->server)
        return 0;

    int r = runner_stop(&nomad->runner, err);
    if (r >= 0)
        r = list_through_others(nomad, roster, &seen, err);
    if (r < 0)
        return error_wrap(err, r, "the data stays until a quorum confirms that");

    const NomadServer *mine = nomad_find_id(&seen.raft, nomad->data.member_id);
    if (mine && mine->votes)
        return error_set(err, -EAGAIN, "it has just been given its vote back, so the data stays");

    /* Autopilot may still give it a vote, until gossip finds that it has stopped. */
    return mine ? nomad_delete_peer(nomad, &seen.asked, mine->id, err) : 0;
}
