/* The machines that Peers= selects, asked before a founding as a second guard beside the roster. With a
 * store, Peers= defaults to this VM's group, if it has one and may list it. */
#pragma once

#include "engine/ops.h"

/* Reads "host", "host:port" or "[v6]:port". The port is the peer port; without one, `ret`'s stays. */
bool peer_parse(const char *text, Endpoint *ret);

/* Rejects a faulty Peers= or Resolver=, offline. */
int peers_check_config(const Config *config, Error *err);

typedef struct Endpoints {
    Endpoint *items;
    size_t count;
    char left_out[ERROR_TEXT_MAX]; /* a machine that is named but cannot be asked, and why; or "" */
} Endpoints;

static inline void endpoints_clear(Endpoints *endpoints) {
    free(endpoints->items);
}
#define auto_endpoints CLEANUP(endpoints_clear)

/* Appends the machines, this one perhaps among them. No failure is permanent. */
int peers_list(const Engine *engine, Endpoints *out, Error *err);

/* The last answer that stood in the way, which is repeated for a while to spare the cloud's API. Start it
 * zeroed. */
typedef struct PeerMemory {
    PeerAnswer answer;
    Error why;
    Usec pause, until;
    Endpoint excused; /* the caller may name one machine that is not to be asked */
} PeerMemory;

/* PEER_NO_CLUSTER only if every listing and look-up has just succeeded, and every running peer is proven to
 * have none; otherwise `why` names what is not. */
PeerAnswer peers_ask(Engine *engine, PeerMemory *memory, Error *why);
