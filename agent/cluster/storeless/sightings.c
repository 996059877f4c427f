#include "cluster/storeless/sightings.h"

#include <netdb.h>

#include "base/memory.h"
#include "engine/peers.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

/* Engines report their members' addresses by number, and in the shortest spelling. */
static void make_numeric(const Engine *engine, Endpoint *endpoint) {
    const struct addrinfo hints = { .ai_family = strchr(engine->self.address, ':') ? AF_INET6 : AF_INET };
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    char number[ADDRESS_SIZE];

    if (getaddrinfo(endpoint->address, NULL, &hints, &found) == 0 &&
        getnameinfo(found->ai_addr, found->ai_addrlen, number, sizeof(number), NULL, 0, NI_NUMERICHOST) == 0)
        STR_COPY(endpoint->address, number);
}

bool is_own_address(const Engine *engine, const char *address) {
    Endpoint named = { 0 };

    STR_COPY(named.address, address);
    make_numeric(engine, &named);
    return str_eq(named.address, engine->self.address);
}

int sightings_list(const Engine *engine, Sightings *out, Error *err) {
    auto_endpoints Endpoints peers = { 0 };

    int r = peers_list(engine, &peers, err);
    STR_COPY(out->left_out, peers.left_out);
    FOR_EACH (peer, &peers) {
        make_numeric(engine, peer);
        if (!endpoint_equal(peer, &engine->self))
            APPEND(out)->endpoint = *peer;
    }
    return r;
}

void sightings_probe(Engine *engine, Sightings *sightings) {
    engine_probe_all(engine, sightings->items, sightings->count);
}

const Sighting *sightings_find_doubt(const Sightings *sightings, const char *cluster_id) {
    FOR_EACH (peer, sightings)
        if (peer->view.answer != PEER_NO_CLUSTER &&
            !(cluster_id[0] && str_eq(peer->view.cluster_id, cluster_id)))
            return peer;
    return NULL;
}
