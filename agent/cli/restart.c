#include <stdio.h>

#include "cli/asking.h"
#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"

#define POLL_PAUSE (500 * MSEC)

enum {
    SWAP_TRIES = 10
};

static int restart_here(const Options *options) {
    auto_context Context context = { 0 };
    auto_fd int lock = -1;
    Usec deadline = 0;
    Error err = { 0 };

    int status = asking_open(&context, options) ?: deadline_from(options, context.config, &deadline);
    if (status != EXIT_SUCCESS)
        return status;
    if (!context.config->cluster.type)
        return print_refusal(EXIT_FAILURE, "no [Cluster] is configured on this machine");

    int r = request_lock(context.paths.runtime, TURN_RESTART, &lock, &err);
    if (r < 0)
        return print_outcome(r, &err);
    r = asking_await(&context, &(Request){ TURN_RESTART }, deadline, &err);
    (void) request_withdraw(context.paths.runtime, TURN_RESTART, &(Error){ 0 });
    if (r >= 0)
        printf("Restarted %s on this node.\n", context.config->cluster.type);
    return print_outcome(r, &err);
}

static int withdraw_orders(Roster *roster, UNUSED Error *err) {
    roster_withdraw_orders(roster);
    return 0;
}

static int edit_roster(ClusterSession *session, int (*edit)(Roster *roster, Error *err), Error *err) {
    for (int try = 0; try < SWAP_TRIES; try++) {
        int r = session_read_roster(session, err);
        if (r >= 0)
            r = edit(session->roster, err);
        if (r >= 0)
            r = session->rosters->ops->swap(session->rosters, session->roster, err);
        if (r != STORE_CONFLICT)
            return r;
    }
    return error_set(err, -EBUSY, "the roster keeps changing; try again");
}

/* 1 when all are done, and 0 with what is waited for in `news`. */
static int judge(const Roster *roster, Error *news) {
    const Voter *holder = roster_find_turn(roster), *silent = NULL, *waiting = NULL;

    FOR_EACH (voter, &roster->voters) {
        if (voter->turn.order == ORDER_FAILED)
            return error_set(news, -EIO, "stopped at node %s: %s", voter->node, voter->order_failure);
        silent = silent ?: voter->turn.order == ORDER_GIVEN ? voter : NULL;
        waiting = waiting ?: voter->turn.order == ORDER_ACCEPTED ? voter : NULL;
    }
    if (holder && holder->turn.held == TURN_RESTART)
        return error_set(news, 0, "node %s is restarting", holder->node);
    if (silent)
        return error_set(news, 0,
                         "waiting for node %s to accept; a voter that is down, or has gone back to "
                         "muster 0.1.0, never does",
                         silent->node);
    if (waiting && holder)
        return error_set(news, 0, TURN_IS_HELD, holder->node, turn_purpose_name(holder->turn.held));
    return !waiting ? 1
                    : error_set(news, 0,
                                "waiting for the next voter to take the turn, which needs all of "
                                "them up; muster status on a voter says more");
}

/* The time applies to each step, so that it fits a cluster of any size. */
static int follow(ClusterSession *session, Usec patience, Error *err) {
    auto_free char *generation = str_dup(session->roster->generation);
    auto_free char *said = NULL;
    Usec deadline = clock_now() + patience;
    uint64_t revision = 0;

    for (;; clock_sleep(POLL_PAUSE)) {
        if (session_read_roster(session, err) >= 0) {
            if (!str_eq(session->roster->generation, generation))
                return error_set(err, -ESTALE, "the cluster has been given up meanwhile");

            int r = judge(session->roster, err);
            if (r != 0)
                return r;
            if (session->roster->revision != revision)
                deadline = clock_now() + patience;
            revision = session->roster->revision;
        }
        if (clock_left(deadline) == 0)
            return -ETIMEDOUT;
        print_progress(err->text, &said);
    }
}

static int restart_all(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Usec deadline = 0;
    Error err = { 0 }, unwithdrawn;

    int status = session_open(&session, options) ?: deadline_from(options, session.context.config, &deadline);
    if (status != EXIT_SUCCESS)
        return status;
    if (!session.rosters->store)
        return print_refusal(EXIT_FAILURE, "with Store=none there is nowhere to keep the turn");

    Usec patience = clock_left(deadline);
    if (edit_roster(&session, roster_order_restarts, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    int r = follow(&session, patience, &err);
    progress_end();
    if (r == -ETIMEDOUT)
        error_prefix(&err, "the time is up, and the remaining restarts %s",
                     edit_roster(&session, withdraw_orders, &unwithdrawn) >= 0 ? "are called off"
                                                                               : "could not be called off");
    if (r >= 0)
        printf("Restarted every voter of cluster %s.\n", session.roster->name);
    return print_outcome(r, &err);
}

int restart_verb(const Options *options) {
    if (!options->all && options->store)
        return print_refusal(EX_USAGE, "--store goes with --all");
    return options->all ? restart_all(options) : restart_here(options);
}
