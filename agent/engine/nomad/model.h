/* What Nomad says of its servers and clients. Unknown texts are "". */
#pragma once

#include "roster/member.h"

enum {
    NOMAD_ID_LENGTH = 36, /* of a server, a client or an allocation: a UUID */
    NOMAD_NAME_SIZE = 2 * ID_SIZE + 16,
    NOMAD_NAME_ID_DIGITS = 8 /* a server's name ends with a dash and this much of its id */
};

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

/* A server of this region, as Raft or the gossip pool lists it. */
typedef struct NomadServer {
    char id[ID_SIZE];
    char name[NOMAD_NAME_SIZE]; /* ends with a dot and the region */
    Endpoint endpoint;
    bool votes, leads;  /* from Raft */
    GossipState gossip; /* from the pool */
    bool has_entry;     /* in the roster, or the roster is not known */
} NomadServer;

DEFINE_LIST(NomadServers, NomadServer, nomad_servers_clear);
#define auto_servers CLEANUP(nomad_servers_clear)

/* A server's word about itself. */
typedef struct NomadStatus {
    char id[ID_SIZE];
    bool has_leader;
    bool knows_its_vote; /* its own log has it as a voter */
} NomadStatus;

/* A client, as the servers have it. */
typedef struct NomadClient {
    bool registered, ready, eligible, draining;
    uint64_t running; /* allocations, by its own count */
} NomadClient;
