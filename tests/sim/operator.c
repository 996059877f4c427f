#include "operator.h"

#include <inttypes.h>

#include "cluster/claim_data.h"
#include "cluster/cluster.h"
#include "cluster/operator.h"
#include "events.h"
#include "machine.h"
#include "maintenance/snapshot_schedule.h"
#include "steps/cluster/leave.h"
#include "steps/cluster/node_host.h"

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

static void restore(void) {
    auto_free char *generation = str_printf("%016" PRIx64, draw());
    auto_roster Roster *previous = NULL;
    Step *step = NULL;
    Engine *engine = open_engine(&step);
    Error err = { .text = "there is no cluster" };

    int r = operator_read_previous(engine->rosters->store, NULL, &previous, &err);
    if (r >= 0)
        r = !previous || previous->phase != FORMED ? -ENOENT
            : engine->ops->backups ? operator_restore(engine, previous, generation, NULL, 0, &err)
                                   : operator_found(engine, previous, &err);
    finish(step, "restore", r, &err);
}

/* The models have no keys, so a restored cluster is like a new one. */
SEAM int restore_install(Engine *engine, UNUSED Staging *staging, const Roster *claim, Error *err) {
    return engine->ops->membership->found(engine, claim, err);
}

SEAM int restore_prepare(UNUSED Engine *engine, UNUSED Staging *staging, UNUSED const Roster *claim,
                         UNUSED Error *err) {
    return 0;
}

SEAM int restore_finish(UNUSED Engine *engine, UNUSED Error *err) {
    return 0;
}

SEAM bool snapshots_tend(UNUSED SnapshotSchedule *schedule, UNUSED Cluster *cluster,
                         UNUSED const ClusterTurn *turn) {
    return false;
}

void operator_restore_on(Machine *machine, Usec delay) {
    process_start(machine, PROCESS_OPERATOR, restore, delay);
}

static void adopt(void) {
    Step *step = NULL;
    auto_cluster Cluster *cluster = cluster_new(open_engine(&step));
    Error err;

    const Seat *seat = this_machine()->disk->data.seat;
    const Voter *entry = roster_find_member(world.roster, seat ? seat->id : NULL);
    this_machine()->has_left |= entry && entry->state >= VOTER_LEAVING;
    finish(step, "adopt", claim_data(cluster, &err), &err);
}

void operator_follow_advice(void) {
    FOR_EACH (each, &world.machines) {
        Machine *machine = *each;
        const Seat *seat = machine->disk->data.seat;
        if (machine->on && seat && seat->disk == machine->disk &&
            !machine->processes[PROCESS_OPERATOR].alive &&
            machine->records[PROCESS_CLUSTER].state == STEP_FAILED &&
            strstr(machine->records[PROCESS_CLUSTER].detail, "run: muster adopt") && !seat->runner)
            process_start(machine, PROCESS_OPERATOR, adopt, 0);
    }
}
