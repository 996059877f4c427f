/* What Nomad says of its servers and clients. Unknown texts are "". */
#pragma once

#include <errno.h>

#include "roster/member.h"

enum {
    NOMAD_ID_LENGTH = 36, /* of a server, a client or an allocation: a UUID */
    NOMAD_NAME_SIZE = 2 * ID_SIZE + 16,
    NOMAD_NAME_ID_DIGITS = 8 /* a server's name ends with a dash and this much of its id */
};

/* A server that muster started sends these with every reply, so even to one who has no token. */
#define NOMAD_CLUSTER_HEADER "X-Muster-Cluster"
#define NOMAD_MEMBER_HEADER "X-Muster-Member"

/* The ports are consecutive: HTTP (an endpoint's client port), RPC (its peer port) and gossip. */
static inline Endpoint nomad_endpoint(const char *address, uint64_t rpc_port) {
    Endpoint endpoint = { .client_port = rpc_port - 1, .peer_port = rpc_port };

    STR_COPY(endpoint.address, address);
    return endpoint;
}

typedef enum {
    GOSSIP_ALIVE,
    GOSSIP_LEAVING, /* forced to leave, and not yet seen to be down */
    GOSSIP_DOWN,
} GossipState;

/* What a server says about itself. */
typedef struct NomadStatus {
    char id[ID_SIZE];
    char leader[ID_SIZE]; /* its address, or "" without one */
    bool knows_its_vote;  /* its own log has it as a voter */
    uint64_t last_index, applied_index;
    char cluster_id[ID_SIZE]; /* "" if it does not send NOMAD_CLUSTER_HEADER */
} NomadStatus;

typedef enum {
    PROBE_NOT_MADE,
    PROBE_ABSENT, /* nothing answers at its address, or another agent does */
    PROBE_DENIED, /* an agent that does not know the token, and so does not say which it is */
    PROBE_ANSWERED,
} ProbeResult;

/* A server of this region, as Raft or the gossip pool lists it. */
typedef struct NomadServer {
    char id[ID_SIZE];
    char name[NOMAD_NAME_SIZE]; /* ends with a dot and the region */
    Endpoint endpoint;
    bool votes, leads;  /* from Raft */
    GossipState gossip; /* from the pool */
    bool has_entry;     /* in the roster, or the roster is not known */
    bool was_removed;   /* by the cluster's record; known only of this node's own */
    ProbeResult probe;
    NomadStatus status; /* with PROBE_ANSWERED */
} NomadServer;

DEFINE_LIST(NomadServers, NomadServer, nomad_servers_clear);
#define auto_servers CLEANUP(nomad_servers_clear)

static inline void nomad_note_probe(NomadServer *server, int result) {
    server->probe = result == -EACCES                                      ? PROBE_DENIED
                    : result >= 0 && str_eq(server->status.id, server->id) ? PROBE_ANSWERED
                                                                           : PROBE_ABSENT;
}

static inline bool nomad_is_up(const NomadServer *server) {
    return server->probe == PROBE_ANSWERED && server->status.leader[0];
}

/* A client, as the servers have it. */
typedef struct NomadClient {
    bool registered, ready, eligible, draining;
    uint64_t running; /* allocations, by its own count */
} NomadClient;
