#include "cluster/peers.h"

#include "node/address.h"

bool peer_parse(const char *text, Endpoint *ret) {
    auto_free char *copy = str_dup(text);
    char *host = copy, *colon = address_is_literal(text) ? NULL : strrchr(copy, ':');

    if (colon && !str_ends_with(copy, "]")) {
        *colon = '\0';
        if (!str_to_u64(colon + 1, &ret->peer_port) || ret->peer_port == 0 || ret->peer_port > UINT16_MAX)
            return false;
    }
    if (host[0] == '[' && str_ends_with(host, "]")) {
        host[strlen(host) - 1] = '\0';
        host++;
    }

    /* A name needs a dot, which keeps single words free to mean something else. */
    bool is_name = str_only(host, LETTERS DIGITS ".-") && !str_only(host, DIGITS ".") && strchr(host, '.');
    if (strlen(host) >= ADDRESS_SIZE || (!is_name && !address_is_literal(host)))
        return false;
    STR_COPY(ret->address, host);
    return true;
}

PeerAnswer peers_ask(Engine *engine, Error *why) {
    FOR_EACH (text, &engine->config->cluster.peers) {
        Endpoint endpoint = engine->self;
        PeerView peer = { 0 };

        if (!peer_parse(*text, &endpoint))
            return error_set(why, PEER_UNCLEAR, "%s is no address", *text);
        if (endpoint_equal(&endpoint, &engine->self))
            continue;
        engine->ops->probe(engine, &endpoint, &peer);
        if (peer.answer != PEER_NO_CLUSTER)
            return error_set(why, peer.answer, "%s", peer.detail);
    }
    return PEER_NO_CLUSTER;
}
