/* Asking who the servers are. Nothing here changes the cluster or the disk. */
#pragma once

#include "engine/nomad/state.h"

/* The leader's list, and the server that it came through. */
typedef struct Listing {
    Nomad *nomad;
    const Roster *roster; /* may be NULL */
    Endpoint asked;
    NomadServers raft;
} Listing;

static inline void listing_clear(Listing *listing) {
    nomad_servers_clear(&listing->raft);
}
#define auto_listing CLEANUP(listing_clear)

void nomad_mark_entries(const Nomad *nomad, const Roster *roster, NomadServers *servers);

/* Through one of the roster's other servers. The second tries this node's own first. */
int nomad_list_through_others(Listing *seen, Error *err);
int nomad_list(Listing *seen, Error *err);

/* Of one that runs. */
Standing nomad_observe_server(Nomad *nomad, const Roster *roster, Error *why);

void nomad_probe(Engine *engine, const Endpoint *peer, PeerView *ret);
int nomad_members(Engine *engine, const Roster *roster, Members *out, Error *err);
