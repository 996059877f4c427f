/* What each voter says about itself. That needs no quorum, and changes nothing. */
#pragma once

#include "engine/access.h"
#include "engine/version.h"

typedef enum {
    REACH_SILENT,
    REACH_ABSENT,    /* its machine refuses the connection, or another member answers there */
    REACH_LISTENS,   /* but does not say how it is */
    REACH_NO_LEADER, /* from here on, it has told its state */
    REACH_SERVES,
} Reach;

/* The caller fills in the first two. Whatever is not known stays zero. */
typedef struct MemberState {
    Endpoint endpoint;
    char id[ID_SIZE];

    Reach reach;
    MemberRole role;
    bool leads;
    char version[VERSION_SIZE], cluster_version[VERSION_SIZE];
    uint64_t revision, index, size, quota;
    const char *alarm; /* static */
    time_t certificate_expires;
} MemberState;

DEFINE_LIST(MemberStates, MemberState, member_states_clear);
#define auto_states CLEANUP(member_states_clear)

/* One request to each member, and what is to be learnt from the body of its 200 reply. */
typedef struct Question {
    const char *path, *body; /* a POST if it has a body */
    bool to_peer_port;
    const char *token_header;
    void (*read)(const Buffer *reply, MemberState *state);
} Question;

struct InspectOps {
    /* The first gives the versions alone. The list ends with one that has no path. */
    const Question *questions;

    /* False if this node has no secrets yet. */
    bool (*own_access)(Engine *engine, Access *ret);

    const char *(*binary)(const Config *config);
    const StrList *(*options)(const Config *config); /* may be NULL */

    /* A permanent error if the engine's makers forbid this step. Pure. */
    int (*judge_versions)(const VersionFacts *facts, Error *err);
};

/* This node's own if it has one, else a borrowed one. `engine` is NULL on a machine that is no node. */
int inspect_get_access(Engine *engine, RosterSource *rosters, const Roster *roster, Access *ret, Error *err);

/* These ask all side by side. For the second, `ops` may be NULL: it then finds only open ports. */
void inspect_versions(const InspectOps *ops, const Access *access, MemberStates *states);
void inspect_members(const InspectOps *ops, const Access *access, MemberStates *states);
