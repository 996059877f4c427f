#include "promises.h"

#include "machine.h"
#include "raft.h"

/* A failing voter may take a minute to leave first, and the signal must travel. */
#define SIGNAL_ALLOWANCE (MINUTE + 30 * SECOND)

/* P1: one cluster, while its roster exists. */

/* Two Nomad clusters that are founded under one claim have one id, so the founder's entry tells. */
static Group *find_named(const Roster *roster) {
    if (world.official && str_eq(world.official->id, roster->cluster_id))
        return world.official;
    FOR_EACH (group, &world.groups)
        FOR_EACH (seat, &(*group)->seats)
            if (str_eq((*group)->id, roster->cluster_id) && roster_find_member(roster, (*seat)->id))
                return *group;
    return NULL;
}

void promises_check_roster(void) {
    Group *named = world.roster->formed ? find_named(world.roster) : NULL;

    if (world.official && named != world.official && !world.roster_was_deleted)
        violation("P1", "the roster was formed with cluster %s, and now names %s", world.official->id,
                  named ? named->id : "none");
    if (named) {
        named->committed = true;
        world.official = named;
    }
}

static void check_one_cluster(void) {
    FOR_EACH (group, &world.groups)
        if (!(*group)->committed && (*group)->seats.count > 1)
            violation("P1", "cluster %s has been joined, but the roster never named it", (*group)->id);
}

/* P2: one membership for each node, and one node for each membership. */

void promises_check_load(const Machine *machine, const Seat *seat) {
    if (seat->runner)
        violation("P2", "%s and %s both run member %s", machine->id, seat->runner->id, seat->id);
    if (seat->disk != machine->disk)
        violation("P2", "%s runs member %s from a copy of its data", machine->id, seat->id);
}

static void check_one_vote_each(const Group *group) {
    FOR_EACH (first, &group->voters)
        FOR_EACH (second, &group->voters)
            if (first < second && (*first)->owner == (*second)->owner)
                violation("P2", "%s has two votes, as members %s and %s", (*first)->owner->id, (*first)->id,
                          (*second)->id);
}

/* Being stopped, cut off or slow takes nothing from a member's right to stay. */
static bool is_healthy(const Seat *seat) {
    return seat->confirmed && !seat->removed && seat->disk && !seat->owner->terminated &&
           !seat->owner->has_left;
}

/* Nomad takes a moved server's vote for a while, and then only its entry tells it from a removed one. */
static bool passes_for_removed(const Seat *seat) {
    return world.model == &nomad_model && world.roster_was_deleted && !seat->owner->worker && !seat->votes;
}

void promises_check_giving_up(const Machine *machine, const Seat *seat) {
    if (is_healthy(seat) && !passes_for_removed(seat))
        violation("P2", "%s gives up the data of member %s, which is still in the cluster", machine->id,
                  seat->id);
}

/* P4: no healthy member evicted, and no change that costs quorum. */

void promises_check_eviction(const Seat *seat, const Call *cause) {
    if (is_healthy(seat) && !passes_for_removed(seat))
        violation("P4", "%s evicts member %s, whose node %s still has it",
                  cause ? cause->from->id : "the engine", seat->id, seat->owner->id);
}

/* No look can foresee a member that fails after it. */
void promises_check_change(const Seat *seat, const Call *cause) {
    if (cause && !group_has_quorum(seat->group) && seat->group->last_upset < cause->decided_since)
        violation("P4", "%s's %s of member %s costs quorum", cause->from->id, cause->what, seat->id);
}

static bool has_voted_all_turn(const Seat *seat) {
    return seat->votes && seat->votes_since < world.current->turn_began;
}

/* A VM that goes as a voter stays in the count for quorum. */
void promises_check_release(const Machine *machine) {
    const Seat *seat = machine->disk->data.seat;

    if (!seat || seat->owner != machine || seat->group != world.official || !has_voted_all_turn(seat) ||
        world.now + machine->clock_step >= machine->noticed_at + machine_config(machine)->node.timeout)
        return;
    FOR_EACH (voter, &seat->group->voters)
        if (*voter != seat && has_voted_all_turn(*voter))
            violation("P4", "%s lets the cloud take its VM, while member %s still votes", machine->id,
                      seat->id);
}

/* P5: a true signal, in time. */

void promises_note_boot(Machine *machine) {
    machine->verdict_due = world.now + machine_config(machine)->node.timeout + SIGNAL_ALLOWANCE;
}

static void check_ready(Machine *machine, Seat *seat) {
    /* A worker cannot see the cluster, and promises only to have been admitted in this boot. */
    Usec since = machine->worker ? machine->booted_at : world.current->turn_began;

    if (!seat || !seat->group->committed)
        violation("P1", "%s is ready outside the roster's cluster", machine->id);
    if (seat_last_touch(seat) < since || (!machine->worker && !seat->votes && seat->votes_since < since))
        violation("P5", "%s is ready, but member %s has had no quorum or no vote", machine->id, seat->id);
    seat->confirmed = true;
}

static void check_whole(const Machine *machine, const Group *group) {
    Usec since = world.current->turn_began;

    FOR_EACH (voter, &group->voters)
        if ((*voter)->votes_since < since && seat_last_touch(*voter) < since)
            violation("P5", "%s reports every voter up, but member %s is down", machine->id, (*voter)->id);
}

static void check_loss(const Machine *machine, const char *reason) {
    const Group *group = world.official;
    bool says_lost = strstr(reason, " is lost: ") || strstr(reason, " has lost quorum: ");

    /* A member goes by a roster that may be a minute old, if the store has been out. */
    if (says_lost && group && group->leader && !world.roster_was_deleted &&
        group->leader_changed + (machine->proved_whole ? 2 * MINUTE : 0) < world.current->turn_began)
        violation("P5", "%s declares a loss, but the cluster has a leader: %s", machine->id, reason);
}

void promises_check_report(Machine *machine, const StepRecord *record) {
    Seat *seat = machine->disk->data.seat;

    machine->has_left |= json_get_string(record->facts, "departure") != NULL;
    if (record->state == STEP_FAILED && record->finished == machine_clock(machine))
        check_loss(machine, record->detail);
    if (record->state == STEP_FAILED && machine->verdict_due != FOREVER)
        machine->verdict_due = MIN(machine->verdict_due, world.now + SIGNAL_ALLOWANCE);
    if (!json_get_bool(record->facts, "ready"))
        return;
    check_ready(machine, seat);
    if (!json_get_bool(record->facts, "whole"))
        return;
    if (!machine->worker)
        check_whole(machine, seat->group);
    machine->proved_whole = true;
}

static void check_in_time(const Machine *machine) {
    if (machine->on && machine->signalled == SIGNALLED_NOTHING && world.now > machine->verdict_due)
        violation("P5", "%s has not signalled in time", machine->id);
}

void promises_check_signal(const Machine *machine, Signalled verdict, const char *reason) {
    check_in_time(machine);
    if (machine->signalled != SIGNALLED_NOTHING && machine->signalled != verdict)
        violation("P5", "%s has signalled both success and failure", machine->id);
    if (verdict == SIGNALLED_SUCCESS && !machine->proved_whole)
        violation("P5", "%s signals success without a verified membership", machine->id);
    if (verdict == SIGNALLED_FAILURE && str_empty(str_after(reason, "cluster: ")))
        violation("P5", "%s signals failure without a cause: '%s'", machine->id, reason);
}

void promises_check_state(void) {
    check_one_cluster();
    FOR_EACH (group, &world.groups)
        check_one_vote_each(*group);
    FOR_EACH (machine, &world.machines)
        check_in_time(*machine);
}
