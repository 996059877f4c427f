#include "engine/swarm/decide.h"

JoinMove swarm_decide_join(const JoinFacts *f) {
    /* Leaving erases a manager's log while it still counts towards quorum, and it helps only if the next
     * join can succeed. */
    bool may_leave = !f->has_raft_data && f->manager_answers && f->heartbeat != HEARTBEAT_NO_LEADER;

    switch (f->state) {
    case LOCAL_INACTIVE:
        /* dockerd has not loaded what is on the disk, and a join would erase it. */
        return f->has_certificate || f->has_raft_data || !f->manager_answers ? JOIN_WAIT : JOIN_CALL;
    case LOCAL_ACTIVE:
        return may_leave && f->stranded_too_long ? JOIN_LEAVE : JOIN_WAIT;
    case LOCAL_PENDING:
        /* With a certificate the node has an id, and a second join would list it twice. */
        return may_leave && (f->has_certificate ? f->stranded_too_long : f->pending_too_long) ? JOIN_LEAVE
                                                                                              : JOIN_WAIT;
    case LOCAL_ERROR:
        return may_leave ? JOIN_LEAVE : JOIN_WAIT;
    case LOCAL_LOCKED:
        return JOIN_UNLOCK;
    case LOCAL_UNKNOWN:
        break;
    }
    return JOIN_WAIT;
}

/* dockerd's own leave does not demote: a manager that used it would count towards quorum for ever. */
LeaveMove swarm_decide_leave(const LeaveFacts *f) {
    if (f->state == LOCAL_UNKNOWN || f->state == LOCAL_INACTIVE)
        return LEAVE_WAIT;
    if (f->state == LOCAL_LOCKED)
        return LEAVE_UNLOCK;
    if (f->listed_as && f->listed_as->in_raft)
        return f->listed_as->wants_manager ? LEAVE_DEMOTE : LEAVE_WAIT;

    /* A demoted node erases its log. A manager's certificate without a log is a promotion under way. */
    return f->has_raft_data || (f->has_manager_certificate && f->state != LOCAL_ERROR) ? LEAVE_WAIT
                                                                                       : LEAVE_GO;
}

static bool has_successor(const SwarmNodes *nodes, const SwarmNode *node) {
    FOR_EACH (other, nodes)
        if (other != node && other->state == NODE_READY && node->node[0] && str_eq(other->node, node->node))
            return true;
    return false;
}

static const char *reason_to_reap(const SwarmNodes *nodes, const SwarmNode *node, Usec grace) {
    if (node->in_raft || node->state == NODE_READY || node->absent_for < grace)
        return NULL;
    if (!node->registered)
        return "its join was never finished";
    if (node->state != NODE_DOWN)
        return NULL;
    if (node->wants_manager)
        return "it went down before its promotion took effect";
    return has_successor(nodes, node) ? "its machine has joined again under another id" : NULL;
}

static const char *reason_to_hold(const SwarmNode *node) {
    if (node->in_raft && !node->reachable)
        return "is an unreachable manager; bring it back, or remove it";

    /* A second manager would answer it at the old address, and the two would never make a quorum. */
    if (node->misplaced)
        return "is known to Raft by an address that it no longer has; give it that address back";
    if (node->in_raft && !node->wants_manager)
        return "is being demoted";
    return node->wants_manager && !node->in_raft ? "is being promoted" : NULL;
}

Duty swarm_decide_duty(const SwarmNodes *nodes, Usec grace) {
    const SwarmNode *candidate = NULL;

    FOR_EACH (node, nodes) {
        const char *reason = reason_to_reap(nodes, node, grace);
        if (reason)
            return (Duty){ .kind = DUTY_REAP, .node = node, .reason = reason };
        if (node->state != NODE_READY)
            continue;
        if (node->node[0] && !node->labels_copied)
            return (Duty){ .kind = DUTY_COPY_LABELS, .node = node };
        if (!candidate && node->awaits_promotion && !node->wants_manager && !node->in_raft)
            candidate = node;
    }
    if (!candidate)
        return (Duty){ .kind = DUTY_NONE };

    FOR_EACH (node, nodes)
        if (reason_to_hold(node))
            return (Duty){ DUTY_HOLD_PROMOTION, candidate, node, reason_to_hold(node) };
    return (Duty){ .kind = DUTY_PROMOTE, .node = candidate };
}

RemovalMove swarm_decide_removal(const SwarmNode *node) {
    if (!node)
        return REMOVAL_DONE;
    if (!node->in_raft)
        return REMOVAL_DELETE;
    return node->wants_manager ? REMOVAL_DEMOTE : REMOVAL_WAIT;
}
