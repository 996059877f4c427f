#include "operator.h"

#include "backups.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "cluster/claim_data.h"
#include "cluster/cluster.h"
#include "cluster/operator.h"
#include "events.h"
#include "machine.h"
#include "steps/cluster/leave.h"
#include "steps/cluster/node_host.h"

int __wrap_puts(const char *text);
int __real_puts(const char *text);

static Engine *open_engine(Step **ret_step) {
    Step *step = *ret_step = machine_new_step("operator");
    Engine *engine = NULL;
    Error err;

    (void) step_load(step, false, &err);
    (void) node_host_engine(node_host_new(step->config, &step->node, &step->paths, NULL), &engine, &err);
    return engine;
}

static void finish(const Step *step, const char *command, int result, Error *err) {
    trace(this_machine(), "OPERATOR: muster %s: %s", command, result < 0 ? err->text : "done");
    if (result >= 0)
        (void) leave_cancel(&step->paths, err);
}

static void found(void) {
    auto_roster Roster *previous = NULL;
    Step *step = NULL;
    Engine *engine = open_engine(&step);
    Error err = { .text = "there is no cluster" };

    int r = operator_read_previous(engine->rosters->store, NULL, &previous, &err);
    if (r >= 0)
        r = !previous || previous->phase != FORMED ? -ENOENT : operator_found(engine, previous, &err);
    finish(step, "found", r, &err);
}

SEAM int session_open(ClusterSession *session, UNUSED const Options *options) {
    Step *step = NULL;

    session->engine = open_engine(&step);
    session->rosters = session->engine->rosters;
    session->context = (Context){ .paths = step->paths, .config = step->config, .node = step->node };
    return EXIT_SUCCESS;
}

SEAM void session_clear(ClusterSession *session) {
    roster_free(session->roster);
}

/* The operator repeats the command only while the restore is unfinished. */
SEAM int session_check_lost(ClusterSession *session, Error *err) {
    roster_free(TAKE(session->roster));

    int r = operator_read_previous(session->rosters->store, NULL, &session->roster, err);
    const Roster *roster = session->roster;
    if (r >= 0 && !(roster && (world.current->repeats ? roster->phase == CLAIMED && roster->restoring &&
                                                            roster_find_node(roster, session->engine->node_id)
                                                      : roster->phase == FORMED)))
        return error_set(err, -ENOENT, "there is nothing to restore");
    return r;
}

SEAM void session_warn_of_unproven(UNUSED const ClusterSession *session) {
}

SEAM void progress_show(UNUSED const char *doing) {
}

SEAM void progress_end(void) {
}

SEAM bool confirm(UNUSED const Options *options, UNUSED const char *format, ...) {
    return true;
}

SEAM int print_failure(const Error *err, int status) {
    trace(this_machine(), "OPERATOR: %s", err->text);
    return status;
}

int __wrap_puts(const char *text) {
    if (!world.current || world.current->kind != PROCESS_OPERATOR)
        return __real_puts(text);
    trace(this_machine(), "OPERATOR: %s", text);
    return 0;
}

static bool asks_for_restore(const Machine *machine) {
    return strstr(machine->records[PROCESS_CLUSTER].detail, "run muster restore again");
}

static void restore(void) {
    world.current->snapshot_at_start = world.snapshot;
    bool was_advised = asks_for_restore(this_machine());

    /* What the node has set aside may have become unreadable. */
    if (restore_verb(&(Options){ .yes = true }) != EXIT_SUCCESS && was_advised)
        (void) restore_verb(&(Options){ .yes = true, .argument = SNAPSHOT_LATEST });
}

static void restore_again(void *subject, UNUSED uint64_t detail) {
    Machine *machine = subject;

    if (!machine->on || machine->processes[PROCESS_OPERATOR].alive)
        return;
    process_start(machine, PROCESS_OPERATOR, restore, 0);
    machine->processes[PROCESS_OPERATOR].repeats = true;
}

void operator_restore_on(Machine *machine, Usec delay) {
    backups_take_snapshot();
    process_start(machine, PROCESS_OPERATOR, world.model->restores ? restore : found, delay);
    if (world.model->restores && one_in(3))
        event_after(delay + draw_between(0, 3 * SECOND), restore_again, machine, 0);
}

static void adopt(void) {
    Step *step = NULL;
    auto_cluster Cluster *cluster = cluster_new(open_engine(&step));
    Error err;

    const Seat *seat = this_machine()->disk->data.seat;
    const Voter *entry = roster_find_member(world.roster, seat ? seat->id : NULL);
    this_machine()->has_left |= entry && entry->state >= VOTER_LEAVING;

    int r = claim_data(cluster, &err);
    this_machine()->asked_for_adoption &= r < 0;
    finish(step, "adopt", r, &err);
}

/* After a reboot, a node whose boot has failed only says that it stays out. */
static bool asks_for_adoption(const Machine *machine) {
    const StepRecord *record = &machine->records[PROCESS_CLUSTER];

    return record->state == STEP_FAILED &&
           (strstr(record->detail, "run: muster adopt") ||
            (machine->asked_for_adoption && strstr(record->detail, "muster up lets it try again")));
}

void operator_follow_advice(void) {
    FOR_EACH (each, &world.machines) {
        Machine *machine = *each;
        const Seat *seat = machine->disk->data.seat;
        if (machine->on && seat && seat->disk == machine->disk &&
            !machine->processes[PROCESS_OPERATOR].alive && asks_for_adoption(machine) && !seat->runner)
            process_start(machine, PROCESS_OPERATOR, adopt, 0);
        if (asks_for_restore(machine))
            restore_again(machine, 0);
    }
}
