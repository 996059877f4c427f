#include "engine/swarm/members.h"

#include "base/memory.h"
#include "engine/swarm/daemon.h"
#include "engine/swarm/decide.h"

static int list_all(Swarm *swarm, SwarmNodes *nodes, Error *err) {
    int r = swarm_check_running(swarm, err);
    if (r < 0)
        return r;

    /* dockerd logs an error for each call that it refuses. */
    if (swarm->local.state != LOCAL_UNKNOWN && !swarm->local.manager)
        return docker_refuse_as_worker(err);
    return docker_list_nodes(&swarm->docker, nodes, err);
}

static MemberHealth health_of(const SwarmNode *node) {
    if (node->in_raft)
        return node->reachable ? MEMBER_UP : MEMBER_DOWN;
    return node->state == NODE_READY ? MEMBER_UP : node->state == NODE_DOWN ? MEMBER_DOWN : MEMBER_UNKNOWN;
}

int swarm_members(Engine *engine, UNUSED const Roster *roster, Members *out, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_nodes SwarmNodes asked = { 0 };
    const SwarmNodes *nodes = swarm->nodes_unused ? &swarm->nodes : &asked;

    int r = swarm->nodes_unused ? 0 : list_all(swarm, &asked, err);
    swarm->nodes_unused = false;
    if (r < 0)
        return r;
    FOR_EACH (node, nodes) {
        Member *member = APPEND(out);
        STR_COPY(member->id, node->id);
        STR_COPY(member->node, node->node);
        STR_COPY(member->version, node->version);
        member->endpoint = node->endpoint;
        member->role = node->in_raft ? ROLE_VOTER : ROLE_WORKER;
        member->leader = node->leader;
        member->wants_vote = node->node[0] && !node->declared_worker;
        member->health = health_of(node);
    }
    return 0;
}

int swarm_remove(Engine *engine, UNUSED const Roster *roster, const Voter *voter, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_nodes SwarmNodes nodes = { 0 };

    /* An entry without an id was never promoted. The leader reaps any node that it left behind. */
    if (!voter->member_id[0])
        return 0;

    int r = list_all(swarm, &nodes, err);
    if (r < 0)
        return r == -EPERM ? error_set(err, -EAGAIN, "waiting for a manager to remove it") : r;

    switch (swarm_decide_removal(swarm_nodes_find(&nodes, voter->member_id))) {
    case REMOVAL_DONE:
        return 0;
    case REMOVAL_DELETE:
        return docker_delete_node(&swarm->docker, voter->member_id, true, err);
    case REMOVAL_DEMOTE:
        r = docker_set_role(&swarm->docker, voter->member_id, "worker", err);
        break;
    case REMOVAL_WAIT:
        break;
    }
    return r < 0 ? error_wrap(err, r, "demoting it") : error_set(err, -EAGAIN, "it is being demoted");
}
