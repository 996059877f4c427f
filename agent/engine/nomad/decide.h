/* Nomad's own decisions, as pure functions.
 *
 * Nomad's leader keeps Raft in step with the gossip pool, and matches the two by id or by address. So it
 * would evict a server whose address a newcomer takes, and also a newcomer at the address of one that has
 * left. */
#pragma once

#include "base/error.h"
#include "engine/nomad/model.h"
#include "roster/standing.h"

const NomadServer *nomad_find_id(const NomadServers *servers, const char *id);

/* The length of the node id that a server's name begins with; 0 if muster did not name it. */
size_t nomad_node_in_name(const NomadServer *server);

bool nomad_is_named_after(const NomadServer *server, const char *node_id);

/* Of a server that has just had `raft` from its leader. */
Standing nomad_judge_server(const NomadServers *raft, const NomadStatus *status, const Endpoint *self,
                            Error *why);

typedef enum {
    ADMISSION_WAIT,
    ADMISSION_EXPEL, /* the obstacle */
    ADMISSION_GO,
} AdmissionMove;

typedef struct Admission {
    AdmissionMove move;
    const NomadServer *obstacle;
} Admission;

/* Whether a server with this id may first start at `self`. */
Admission nomad_decide_admission(const NomadServers *raft, const NomadServers *pool, const char *id,
                                 const Endpoint *self);

/* Whether forcing this member of the pool to leave can cost no other server its place in Raft. */
bool nomad_may_force_out(const NomadServers *raft, const NomadServer *gossiper);

/* A server of muster's that has been removed, but that this pool or Raft still has; or NULL. One that seems
 * alive may be so: a new server learns of it from the others, but not that it was forced to leave. */
const NomadServer *nomad_find_ghost(const NomadServers *raft, const NomadServers *pool);

typedef enum {
    DRAIN_WAIT,
    DRAIN_BEGIN,
    DRAIN_DONE,
} DrainMove;

/* An ineligible client may still have work, so each is drained at least once. */
DrainMove nomad_decide_drain(const NomadClient *client, bool drain_accepted);
