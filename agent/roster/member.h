/* Where a node can be reached, and what its cluster says about it. */
#pragma once

#include "base/strings.h"

enum {
    ID_SIZE = 65,
    VERSION_SIZE = 32,
    ADDRESS_SIZE = 256
};

typedef struct Endpoint {
    char address[ADDRESS_SIZE];
    uint64_t client_port, peer_port;
} Endpoint;

static inline bool endpoint_equal(const Endpoint *a, const Endpoint *b) {
    return str_eq(a->address, b->address) && a->client_port == b->client_port && a->peer_port == b->peer_port;
}

typedef enum {
    ROLE_UNKNOWN,
    ROLE_VOTER,
    ROLE_LEARNER,
    ROLE_WORKER
} MemberRole;

typedef enum {
    MEMBER_UNKNOWN,
    MEMBER_UP,
    MEMBER_DOWN
} MemberHealth;

static inline const char *role_name(MemberRole role) {
    return (const char *[]){ NULL, "voter", "learner", "worker" }[role];
}

/* One member, as its engine reports it. Unknown texts are "". */
typedef struct Member {
    char id[ID_SIZE];
    char node[ID_SIZE];
    Endpoint endpoint;
    MemberRole role;
    bool leader;
    bool wants_vote;    /* a worker that says it is to be promoted */
    bool is_in_account; /* a worker that says its VM is in this node's cloud account */
    MemberHealth health;
    char version[VERSION_SIZE];
} Member;

DEFINE_LIST(Members, Member, members_clear);
#define auto_members CLEANUP(members_clear)
