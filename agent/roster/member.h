/* Where a node can be reached, and what its cluster says about it. */
#pragma once

#include "base/strings.h"

enum {
    ID_SIZE = 65,
    ADDRESS_SIZE = 256
};

typedef struct Endpoint {
    char address[ADDRESS_SIZE];
    uint64_t client_port, peer_port;
} Endpoint;

static inline bool endpoint_equal(const Endpoint *a, const Endpoint *b) {
    return str_eq(a->address, b->address) && a->client_port == b->client_port && a->peer_port == b->peer_port;
}

/* One member, by the engine's own word. Unknown texts are "". */
typedef struct Member {
    char id[ID_SIZE];
    char node[ID_SIZE];
    Endpoint endpoint;
    const char *role; /* static: "voter", "learner" or "worker" */
    bool leader;
    bool wants_vote;    /* a worker that says it is to be promoted */
    const char *health; /* static: "up", "down" or "unknown" */
} Member;

DEFINE_LIST(Members, Member, members_clear);
#define auto_members CLEANUP(members_clear)
