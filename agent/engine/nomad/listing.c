#include "engine/nomad/listing.h"

#include "base/memory.h"
#include "engine/contacts.h"
#include "engine/nomad/api.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/disk.h"

void nomad_mark_entries(const Nomad *nomad, const Roster *roster, NomadServers *servers) {
    const char *cluster_id = nomad->data.cluster_id;
    bool known =
        roster && roster->phase == FORMED && (!cluster_id[0] || str_eq(roster->cluster_id, cluster_id));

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
    return ret->leader[0] ? 0 : error_set(err, -ENOLINK, "Nomad at %s has no leader", agent->address);
}

/* Appends nothing unless a quorum confirms the list. */
static int get_confirmed_raft(Nomad *nomad, const Endpoint *agent, const NomadStatus *status,
                              NomadServers *raft, Error *err) {
    int r = nomad_get_raft(nomad, agent, raft, err);

    if (r < 0 || nomad_shows_quorum(raft, status))
        return r;
    nomad_probe_servers(nomad, raft->items, raft->count);
    if (nomad_shows_quorum(raft, status))
        return 0;
    nomad_servers_clear(raft);
    return error_set(err, -ENOLINK, "Nomad at %s has a leader that most voters do not follow",
                     agent->address);
}

static int list_through(void *context, const Voter *contact, Error *err) {
    Listing *seen = context;
    NomadStatus status;

    int r = ask_status(seen->nomad, &contact->endpoint, contact->member_id, &status, err);
    seen->asked = contact->endpoint;
    return r < 0 ? r : get_confirmed_raft(seen->nomad, &seen->asked, &status, &seen->raft, err);
}

int nomad_list_through_others(Listing *seen, Error *err) {
    int r = contacts_ask(&seen->nomad->base, seen->roster, &seen->nomad->contact, list_through, seen, err);

    nomad_mark_entries(seen->nomad, seen->roster, &seen->raft);
    return r;
}

int nomad_list(Listing *seen, Error *err) {
    Nomad *nomad = seen->nomad;
    Voter self = { .endpoint = nomad->base.self };
    Error own = { 0 };

    /* A command comes here without having observed. */
    if (!nomad->observed)
        (void) nomad_read_data(&nomad->base, &nomad->data, err);
    STR_COPY(self.member_id, nomad->data.member_id);
    if (nomad->server && self.member_id[0] && list_through(seen, &self, &own) >= 0)
        return 0;

    int r = nomad_list_through_others(seen, err);
    return r < 0 && own.text[0] ? error_set(err, r, "%s; %s", own.text, err->text) : r;
}

Standing nomad_observe_server(Nomad *nomad, const Roster *roster, Error *why) {
    NomadStatus status;

    int r = ask_status(nomad, &nomad->base.self, nomad->data.member_id, &status, why);
    nomad->denied = r == -EACCES;
    nomad->answers = r >= 0 || r == -ENOLINK || r == -EACCES;

    /* A restarted server replays its log, tokens included, only once it has a leader. */
    if (r == -ENOLINK || (r == -EACCES && !nomad_get_leader(nomad, &nomad->base.self).address[0]))
        return error_set(why, STANDING_UNKNOWN, "Nomad has no quorum, or has not found its leader");
    if (r == -EACCES)
        return error_wrap(why, STANDING_UNKNOWN, "this server does not know muster's ACL token");
    if (r < 0)
        return STANDING_UNKNOWN;
    if (get_confirmed_raft(nomad, &nomad->base.self, &status, &nomad->raft, why) < 0)
        return error_wrap(why, STANDING_UNKNOWN, "no quorum");

    NomadServer *mine = nomad_find_id(&nomad->raft, status.id);
    if (mine && nomad_check_removal(nomad, &nomad->base.self, mine, why) < 0)
        return error_wrap(why, STANDING_UNKNOWN, "cannot tell whether this server has been removed");

    nomad_mark_entries(nomad, roster, &nomad->raft);
    FOR_EACH (server, &nomad->raft)
        nomad->view.voters += server->votes;
    return nomad_judge_server(&nomad->raft, &status, &nomad->base.self, why);
}

void nomad_probe(Engine *engine, const Endpoint *peer, PeerView *ret) {
    const Endpoint agent = nomad_endpoint(peer->address, peer->peer_port);
    NomadStatus status = { 0 };
    Error err;

    int r = nomad_get_status(as_nomad(engine), &agent, &status, &err);
    if (status.cluster_id[0] || (r == -EPROTO && nomad_is_client(as_nomad(engine), &agent)))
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
    STR_COPY(ret->cluster_id, status.cluster_id);
    STR_FORMAT(ret->detail, "%s is in a Nomad cluster%s%s", peer->address,
               status.cluster_id[0] ? " with the id " : "", status.cluster_id);
}

/* ACLs keep Raft's list from a client, but not the voters' addresses, which the roster puts names to. */
static int list_as_client(Nomad *nomad, const Roster *roster, Members *out, Error *err) {
    int r = error_set(err, -EAGAIN, "no server is known");

    for (size_t i = 0; roster && i < roster->voters.count; i++) {
        const Endpoint *agent = &roster->voters.items[i].endpoint;
        auto_servers NomadServers peers = { 0 };
        if ((r = nomad_get_peers(nomad, agent, &peers, err)) < 0)
            continue;

        const Endpoint leader = nomad_get_leader(nomad, agent);
        FOR_EACH (peer, &peers) {
            Member *member = APPEND(out);
            *member = (Member){ .endpoint = peer->endpoint,
                                .role = ROLE_VOTER,
                                .leader = endpoint_equal(&peer->endpoint, &leader),
                                .health = MEMBER_UNKNOWN };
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
    auto_listing Listing seen = { nomad, roster };
    bool leads = false;

    int r = nomad_list(&seen, err);
    if (r < 0)
        return nomad->server ? r : list_as_client(nomad, roster, out, err);

    if (seen.raft.count > 0 && seen.raft.items[0].probe == PROBE_NOT_MADE)
        nomad_probe_servers(nomad, seen.raft.items, seen.raft.count);
    FOR_EACH (server, &seen.raft) {
        Member *member = APPEND(out);
        *member = (Member){ .endpoint = server->endpoint,
                            .role = server->votes ? ROLE_VOTER : ROLE_LEARNER,
                            .leader = server->leads,
                            .health = nomad_is_up(server) ? MEMBER_UP : MEMBER_DOWN };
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
