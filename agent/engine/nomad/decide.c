#include "engine/nomad/decide.h"

const NomadServer *nomad_find_id(const NomadServers *servers, const char *id) {
    FOR_EACH (server, servers)
        if (str_eq(server->id, id))
            return server;
    return NULL;
}

static const NomadServer *find_other_at(const NomadServers *servers, const Endpoint *place, const char *id) {
    FOR_EACH (server, servers)
        if (endpoint_equal(&server->endpoint, place) && !str_eq(server->id, id))
            return server;
    return NULL;
}

size_t nomad_node_in_name(const NomadServer *server) {
    char mark[NOMAD_NAME_ID_DIGITS + 3];

    STR_FORMAT(mark, "-%.*s.", NOMAD_NAME_ID_DIGITS, server->id);
    const char *found = strstr(server->name, mark);
    return found ? (size_t) (found - server->name) : 0;
}

bool nomad_is_named_after(const NomadServer *server, const char *node_id) {
    size_t length = nomad_node_in_name(server);

    return length == strlen(node_id) && strncmp(server->name, node_id, length) == 0;
}

Standing nomad_judge_server(const NomadServers *raft, const NomadStatus *status, const Endpoint *self,
                            Error *why) {
    const NomadServer *mine = nomad_find_id(raft, status->id);

    if (!mine)
        return error_set(why, STANDING_JOINING, "the leader does not list this server");

    /* The leader takes back any server that gossips, as a non-voter. */
    if (!mine->votes && !mine->has_entry)
        return error_set(why, STANDING_REMOVED, "the roster no longer has this server");
    if (!endpoint_equal(&mine->endpoint, self))
        return error_set(why, STANDING_JOINING, "the cluster still lists this server at %s",
                         mine->endpoint.address);
    if (!mine->votes || !status->knows_its_vote)
        return error_set(why, STANDING_JOINING, "this server is waiting for autopilot to make it a voter");
    return STANDING_MEMBER;
}

Admission nomad_decide_admission(const NomadServers *raft, const NomadServers *pool, const char *id,
                                 const Endpoint *self) {
    const NomadServer *listed = find_other_at(raft, self, id), *gossiper = find_other_at(pool, self, id);

    if (listed) {
        bool abandoned = !listed->votes && !listed->has_entry && nomad_node_in_name(listed) > 0;
        return (Admission){ abandoned ? ADMISSION_EXPEL : ADMISSION_WAIT, listed };
    }
    if (!gossiper)
        return (Admission){ ADMISSION_GO, NULL };

    /* One that Raft lists elsewhere has moved, and the pool will follow. */
    bool is_out = gossiper->gossip != GOSSIP_LEAVING && !nomad_find_id(raft, gossiper->id);
    return (Admission){ is_out ? ADMISSION_EXPEL : ADMISSION_WAIT, gossiper };
}

bool nomad_may_force_out(const NomadServers *raft, const NomadServer *gossiper) {
    return !find_other_at(raft, &gossiper->endpoint, gossiper->id);
}

const NomadServer *nomad_find_ghost(const NomadServers *raft, const NomadServers *pool) {
    FOR_EACH (gossiper, pool) {
        const NomadServer *listed = nomad_find_id(raft, gossiper->id);
        bool is_out = listed ? !listed->votes && !listed->has_entry
                             : gossiper->gossip == GOSSIP_DOWN ||
                                   (gossiper->gossip == GOSSIP_ALIVE && !gossiper->has_entry);
        if (is_out && nomad_node_in_name(gossiper) > 0 && nomad_may_force_out(raft, gossiper))
            return gossiper;
    }
    return NULL;
}

DrainMove nomad_decide_drain(const NomadClient *client, bool drain_accepted) {
    if (!client->registered)
        return DRAIN_DONE;
    if (client->draining)
        return DRAIN_WAIT;
    if (client->eligible || !drain_accepted)
        return DRAIN_BEGIN;
    return client->running > 0 ? DRAIN_WAIT : DRAIN_DONE;
}
