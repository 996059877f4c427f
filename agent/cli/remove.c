#include <stdio.h>

#include "base/backoff.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/operator.h"

#define PATIENCE (2 * MINUTE)

static int refuse_running(const char *name, Error *err) {
    return error_permanent(err, -EBUSY, "%s is running; run muster leave on it, or shut it down first", name);
}

/* Fills in `target` from the roster, else from the cluster, which may have members that the roster lacks.
 * 1 if a quorum has shown that the entry's member is out of the cluster already. */
static int find_target(ClusterSession *session, const char *name, Voter *target, Error *err) {
    const Voter *entry = roster_find_node(session->roster, name) ?: roster_find_member(session->roster, name);
    auto_members Members members = { 0 };
    size_t matches = 0;

    if (entry)
        *target = *entry;
    int r = session->engine
                ? session->engine->ops->membership->members(session->engine, session->roster, &members, err)
                : 0;
    if (r < 0)
        return error_wrap(err, r, "removing a member needs quorum");

    FOR_EACH (member, &members) {
        if (entry ? !str_eq(member->id, entry->member_id)
                  : !str_eq(member->id, name) && !str_eq(member->node, name))
            continue;
        if (member->health == MEMBER_UP)
            return refuse_running(name, err);
        matches++;
        STR_COPY(target->member_id, member->id);
    }
    if (entry && !session->engine && operator_probe(entry) == PEER_IN_CLUSTER)
        return refuse_running(name, err);
    if (!entry && matches != 1)
        return error_permanent(err, -ENOENT,
                               "%s member is called %s; muster members lists their nodes and ids",
                               matches ? "more than one" : "no", name);
    return session->engine && matches == 0 && entry->member_id[0];
}

/* As after an engine's own recovery. The agents see nothing amiss then, and look at the roster only seldom.
 */
static int finish_here(ClusterSession *session, Voter *entry, Error *err) {
    int r = session->engine->ops->membership->remove(session->engine, session->roster, entry, err);

    if (r < 0)
        return r;
    roster_drop(session->roster, entry);
    r = session->rosters->ops->swap(session->rosters, session->roster, err);
    return r == STORE_CONFLICT ? error_set(err, -EAGAIN, "the roster keeps changing") : MIN(r, 0);
}

/* 0 once it is done. A member with an entry is the agents' to remove; one without is ours. */
static int check_removal(ClusterSession *session, const Voter *target, bool is_out, Error *err) {
    if (!target->node[0])
        return session->engine->ops->membership->remove(session->engine, session->roster, target, err);

    int r = session_read_roster(session, err);
    Voter *entry = roster_find_node(session->roster, target->node);
    if (r < 0 || !entry || entry->state != VOTER_REMOVING)
        return MIN(r, 0);
    if (is_out && str_eq(entry->member_id, target->member_id))
        return finish_here(session, entry, err);
    return error_set(err, -EAGAIN, "%s is marked in the roster, and goes as soon as a voter has quorum",
                     target->node);
}

static int remove_target(ClusterSession *session, const Voter *target, bool is_out, Error *err) {
    Backoff backoff = { .first = 100 * MSEC, .longest = 2 * SECOND };
    Usec deadline = clock_now() + PATIENCE;
    Voter *entry = roster_find_node(session->roster, target->node);

    int r = entry ? operator_retire(session->rosters, session->roster, entry, err) : 0;
    if (r < 0)
        return r;
    while ((r = check_removal(session, target, is_out, err)) < 0 && !err->permanent &&
           backoff_sleep(&backoff, deadline))
        continue;
    return r;
}

int remove_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Voter target = { 0 };
    Error err = { 0 };

    if (!options->argument)
        return print_refusal(EX_USAGE, "name the node or member id to remove; muster members lists them");

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;
    if (session_read_roster(&session, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (session.roster->phase != FORMED)
        return print_refusal(EXIT_FAILURE, "cluster %s is still being founded", session.roster->name);

    int found = find_target(&session, options->argument, &target, &err);
    if (found < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(options, "%s will be removed from cluster %s. If it returns, it joins as a new member.",
                 options->argument, session.roster->name))
        return EXIT_FAILURE;

    /* A worker can list the voters, but not change them. */
    bool is_out = found > 0 && str_eq(session.context.config->cluster.role, "voter");
    if (remove_target(&session, &target, is_out, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Removed %s.\n", options->argument);
    return EXIT_SUCCESS;
}
