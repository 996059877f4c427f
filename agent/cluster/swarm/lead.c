#include "cluster/swarm/lead.h"

#include "base/log.h"
#include "base/memory.h"
#include "cluster/swarm/decide.h"
#include "cluster/swarm/keys.h"

/* A worker that was joined by hand looks like a candidate for ever, so the store is pressed only at first. */
#define EAGER_PERIOD (2 * MINUTE)
#define ROSTER_LOOK_PAUSE (30 * SECOND)

/* Waiting for one's turn is not worth a warning. */
#define QUIET_PERIOD MINUTE

enum {
    LABELS_IN_A_TURN = 100
};

static void time_absences(Swarm *swarm) {
    Absences current = { 0 };

    FOR_EACH (node, &swarm->nodes) {
        if (!swarm->leads || node->state == NODE_READY)
            continue;
        Absence *absence = APPEND(&current);
        STR_COPY(absence->id, node->id);
        absence->since = swarm_now(swarm);
        FOR_EACH (earlier, &swarm->absences)
            if (str_eq(earlier->id, node->id))
                absence->since = earlier->since;
        node->absent_for = swarm_now(swarm) - absence->since;
    }
    free(swarm->absences.items);
    swarm->absences = current;
}

static uint64_t digest_candidates(const SwarmNodes *nodes) {
    uint64_t digest = 0;

    FOR_EACH (node, nodes)
        if (!node->in_raft && node->state == NODE_READY && !node->declared_worker)
            for (const char *p = node->id; *p; p++)
                digest = digest * 31 + (uint64_t) *p;
    return digest;
}

bool swarm_survey(Swarm *swarm) {
    uint64_t candidates = swarm->leads ? digest_candidates(&swarm->nodes) : 0;
    Usec now = swarm_now(swarm);

    time_absences(swarm);
    if (candidates != swarm->candidates)
        swarm->candidates_since = now;
    swarm->candidates = candidates;
    if (!candidates || (now - swarm->candidates_since > EAGER_PERIOD && now < swarm->next_roster_look))
        return false;
    swarm->next_roster_look = now + ROSTER_LOOK_PAUSE;
    return true;
}

static const char *name_of(const Roster *roster, const SwarmNode *node) {
    const Voter *entry = roster_find_member(roster, node->id);

    return entry ? entry->node : node->node[0] ? node->node : "nameless";
}

static int perform(Swarm *swarm, const Roster *roster, const Duty *duty, Error *err) {
    const char *id = duty->node->id, *name = name_of(roster, duty->node);
    int r = 0;

    switch (duty->kind) {
    case DUTY_REAP:
        /* Without force, so that the swarm refuses if the node has just come back. */
        r = docker_delete_node(&swarm->docker, id, false, err);
        if (r >= 0)
            log_event(LOG_NOTICE, EVENT_MEMBER_REMOVED, "removed swarm node %s (%s), since %s", id, name,
                      duty->reason);
        break;
    case DUTY_COPY_LABELS:
        r = docker_copy_labels(&swarm->docker, id, err);
        break;
    case DUTY_PROMOTE:
        r = docker_set_role(&swarm->docker, id, "manager", err);
        if (r >= 0)
            log_info("promoting swarm node %s (%s) to manager", id, name);
        break;
    case DUTY_HOLD_PROMOTION:
        if (duty->obstacle->state == NODE_READY && swarm_now(swarm) - swarm->candidates_since < QUIET_PERIOD)
            return 0;
        return error_set(err, -EAGAIN, "not promoting %s (%s) yet: %s (%s) %s", id, name, duty->obstacle->id,
                         name_of(roster, duty->obstacle), duty->reason);
    case DUTY_NONE:
        return 0;
    }
    return r >= 0 || r == -ESTALE ? 1 : error_wrap(err, r, "swarm node %s (%s)", id, name);
}

/* Labelling changes nothing that the next duty depends on, so one listing serves for many. */
static int do_duties(Swarm *swarm, const Roster *roster, Error *err) {
    for (int labelled = 0; labelled < LABELS_IN_A_TURN; labelled++) {
        Duty duty = swarm_decide_duty(&swarm->nodes, swarm->base.config->cluster.reap_after);
        int r = duty.node ? perform(swarm, roster, &duty, err) : 0;
        if (r < 0 || duty.kind != DUTY_COPY_LABELS)
            return r ?: labelled > 0;
        swarm_nodes_find(&swarm->nodes, duty.node->id)->labels_copied = true;
    }
    return 1;
}

int swarm_lead(Swarm *swarm, const Roster *roster, Error *err) {
    bool ours = roster && roster->formed && str_eq(roster->cluster_id, swarm->data.cluster_id);
    Error unpublished = { 0 };

    /* A member that someone has demoted by hand is left so. */
    FOR_EACH (node, &swarm->nodes) {
        const Voter *entry = ours ? roster_find_member(roster, node->id) : NULL;
        node->awaits_promotion = entry && entry->state == VOTER_JOINING;
    }

    int r = do_duties(swarm, roster, err);
    if (r <= 0 && ours && swarm->voter &&
        swarm_follow_rotation(swarm, roster->generation, &unpublished) < 0) {
        *err = unpublished;
        err->permanent = false;
        return -EAGAIN;
    }
    return r;
}

static int list_all(Swarm *swarm, SwarmNodes *nodes, Error *err) {
    Host *host = swarm->base.host;

    /* Asking would start it. */
    if (host->under_systemd && host->ops->running(host, DOCKER_UNIT, err) == 0)
        return error_set(err, -ECONNREFUSED, DOCKER_UNIT " is not running");

    /* dockerd logs an error for each call that it refuses. */
    bool no_manager = swarm->local.state != LOCAL_UNKNOWN && !swarm->local.manager;
    int r = no_manager ? 0 : docker_list_nodes(&swarm->docker, nodes, err);
    if (no_manager || (r == -EREMOTE && strstr(err->text, "not a swarm manager")))
        return error_set(err, -EPERM, "only a manager can see or change the swarm's nodes");
    return r;
}

static const char *health_of(const SwarmNode *node) {
    if (node->in_raft)
        return node->reachable ? "up" : "down";
    return node->state == NODE_READY ? "up" : node->state == NODE_DOWN ? "down" : "unknown";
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
        member->endpoint = node->endpoint;
        member->role = node->in_raft ? "voter" : "worker";
        member->leader = node->leader;
        member->wants_vote = node->node[0] && !node->declared_worker;
        member->health = health_of(node);
    }
    return 0;
}

int swarm_remove(Engine *engine, UNUSED const Roster *roster, const Voter *voter, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_nodes SwarmNodes nodes = { 0 };

    /* An entry without an id was never promoted. Whatever it left in the swarm is reaped as a ghost. */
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
