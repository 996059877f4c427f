/* Swarm's own decisions, as pure functions: a joiner's next move, and the leader's next duty. */
#pragma once

#include "engine/swarm/model.h"

/* Of a join that muster began and that is not yet stamped. */
typedef struct JoinFacts {
    LocalState state;
    bool has_certificate;
    bool has_raft_data;
    bool pending_too_long;
    bool stranded_too_long; /* the only fact that counts for a finished join, too */
    bool manager_answers;
    HeartbeatReply heartbeat;
} JoinFacts;

typedef enum {
    JOIN_WAIT,
    JOIN_CALL,
    JOIN_UNLOCK,
    JOIN_LEAVE, /* and so begin again, under a new node id */
} JoinMove;

JoinMove swarm_decide_join(const JoinFacts *facts);

typedef struct LeaveFacts {
    LocalState state;
    const SwarmNode *listed_as; /* NULL unless this node is a manager that sees itself in the swarm */
    bool has_raft_data, has_manager_certificate;
} LeaveFacts;

typedef enum {
    LEAVE_WAIT,
    LEAVE_UNLOCK,
    LEAVE_DEMOTE,
    LEAVE_GO,
} LeaveMove;

LeaveMove swarm_decide_leave(const LeaveFacts *facts);

typedef enum {
    DUTY_NONE,
    DUTY_REAP,
    DUTY_COPY_LABELS,
    DUTY_PROMOTE,
    DUTY_HOLD_PROMOTION,
} DutyKind;

typedef struct Duty {
    DutyKind kind;
    const SwarmNode *node;
    const SwarmNode *obstacle; /* with DUTY_HOLD_PROMOTION */
    const char *reason;        /* static: about the node to reap, or about the obstacle */
} Duty;

Duty swarm_decide_duty(const SwarmNodes *nodes, Usec grace);

typedef enum {
    REMOVAL_DONE,
    REMOVAL_DEMOTE,
    REMOVAL_WAIT,
    REMOVAL_DELETE,
} RemovalMove;

/* `node` is NULL when the swarm does not list it. */
RemovalMove swarm_decide_removal(const SwarmNode *node);
