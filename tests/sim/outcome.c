#include "outcome.h"

#include "machine.h"
#include "raft.h"

static const StepRecord *record_of(const Machine *machine) {
    return &machine->records[PROCESS_CLUSTER];
}

static bool is_member(const Machine *machine) {
    const Seat *seat = machine->daemon.seat;

    return seat && seat->in_touch && seat->votes != machine->worker;
}

bool outcome_awaits_voters(const Machine *machine) {
    return str_eq(machine_config(machine)->cluster.ready_when, "full") && is_member(machine);
}

static bool has_withdrawn(const Machine *machine) {
    return json_get_string(record_of(machine)->facts, "departure") != NULL;
}

static size_t count_willing_voters(void) {
    size_t count = 0;

    FOR_EACH (machine, &world.machines)
        count += !(*machine)->terminated && !(*machine)->worker && !has_withdrawn(*machine);
    return count;
}

/* Whether a majority of the voters' data is on live machines, and enough are where the others look. */
static bool can_have_quorum(const Group *group) {
    size_t intact = 0, in_place = 0;

    FOR_EACH (machine, &world.machines) {
        const Seat *seat = (*machine)->disk->data.seat;
        if ((*machine)->terminated || !seat || seat->group != group || !seat->votes ||
            seat->disk != (*machine)->disk)
            continue;
        intact++;
        in_place += seat->address == (*machine)->address;
    }
    size_t half = group->voters.count / 2;
    return intact > half && (in_place > (world.model->dials_back ? half : 0) || group->voters.count == 1);
}

/* A Swarm manager that has moved finds the others only through the roster. */
static bool has_confirmed_voter(const Group *group) {
    FOR_EACH (voter, &group->voters)
        if ((*voter)->confirmed && (*voter)->runner &&
            (!world.model->dials_back || group->voters.count == 1 ||
             (*voter)->address == (*voter)->runner->address))
            return true;
    return false;
}

/* Only a finished member writes the roster anew, and a dead member's VM is known only from its entry. */
static bool needs_the_deleted_roster(void) {
    if (!world.roster_was_deleted || !world.official)
        return false;
    if ((!world.roster || !world.roster->formed) && !has_confirmed_voter(world.official))
        return true;
    FOR_EACH (group, &world.groups)
        if ((*group)->committed && *group != world.official)
            return true;
    FOR_EACH (each, &world.official->seats) {
        const Seat *seat = *each;
        if (!seat->removed && seat->registered && !seat->owner->worker && !seat->runner &&
            !roster_find_member(world.roster, seat->id))
            return true;
    }
    return false;
}

/* A Swarm node that has failed its boot joins no more, so it never sees the quorum that it needs in order to
 * have its dead member removed. */
static bool awaits_the_operator(const Seat *seat) {
    return world.model == &swarm_model && !seat->runner && seat->owner && !seat->owner->terminated &&
           has_withdrawn(seat->owner) && !seat->owner->disk->data.seat;
}

/* Swarm's leader promotes nobody while a manager is dead. And Raft cannot learn a lone manager's new address,
 * so a second one would cost quorum. */
static bool cannot_be_promoted(const Machine *machine) {
    const Seat *seat = machine->daemon.seat, *leader = seat ? seat->group->leader : NULL;

    if (machine->worker || !world.model->dials_back || !leader || leader == seat)
        return false;
    FOR_EACH (voter, &seat->group->voters)
        if (!seat->votes && awaits_the_operator(*voter))
            return true;
    return leader->address != leader->runner->address;
}

static bool has_ended(const Machine *machine, bool viable, Error *why) {
    const StepRecord *record = record_of(machine);

    if (!machine->on || machine->noticed)
        return error_set(why, false, "%s is still to boot, or to be terminated", machine->id);
    if (machine->signalled == SIGNALLED_NOTHING && machine->records[PROCESS_SIGNAL].state != STEP_FAILED)
        return error_set(why, false, "%s has signalled nothing", machine->id);
    if (record->state == STEP_DONE)
        return is_member(machine) || (machine->worker && !viable) ||
               error_set(why, false, "%s is ready, but is no member", machine->id);
    if (record->state != STEP_FAILED || !record->detail[0])
        return error_set(why, false, "%s is neither ready nor failed: %s", machine->id, record->detail);

    return !viable || has_withdrawn(machine) || outcome_awaits_voters(machine) ||
           cannot_be_promoted(machine) ||
           error_set(why, false, "%s has failed, though its cluster works: %s", machine->id, record->detail);
}

/* Nothing is left over in the engine, and the roster lists exactly the voters. */
static bool is_tidy(const Group *group, Error *why) {
    if (!world.roster || !world.roster->formed)
        return error_set(why, false, "the roster is missing");
    FOR_EACH (each, &group->seats) {
        const Seat *seat = *each;
        const Voter *entry = roster_find_member(world.roster, seat->id);

        /* A dead worker is pruned only if its VM is seen terminated, which a listing need not show. */
        bool is_worker = !seat->address && (!seat->runner || seat->runner->worker);
        if (seat->removed || (is_worker && seat->registered) || awaits_the_operator(seat) ||
            (seat->runner && cannot_be_promoted(seat->runner)))
            continue;
        if (!seat->runner || (!is_worker && !seat->votes))
            return error_set(why, false, "member %s is left over", seat->id);
        if (!entry && world.rebuilt_in_storm)
            continue;
        if (!is_worker && (!entry || entry->state != VOTER_MEMBER || !str_eq(entry->node, seat->runner->id)))
            return error_set(why, false, "the roster does not list %s as member %s", seat->runner->id,
                             seat->id);
    }

    /* A joiner that never showed in the cluster wakes no member. Its entry goes at the next change. */
    FOR_EACH (entry, &world.roster->voters)
        if (entry->state == VOTER_MEMBER && !group_find(group, entry->member_id))
            return error_set(why, false, "the roster's entry for %s is left over", entry->node);
    return true;
}

Outcome outcome_judge(Error *why) {
    bool viable = world.official ? can_have_quorum(world.official) : count_willing_voters() > 0;
    bool all_ready = true, roster_gone = needs_the_deleted_roster();

    FOR_EACH (machine, &world.machines) {
        if ((*machine)->terminated)
            continue;
        if (!has_ended(*machine, viable && !roster_gone, why))
            return OUTCOME_OPEN;
        all_ready &= record_of(*machine)->state == STEP_DONE;
    }
    if (roster_gone)
        return OUTCOME_ROSTER_GONE;
    if (!viable)
        return OUTCOME_LOST;
    if (!world.official)
        return error_set(why, OUTCOME_OPEN, "no cluster has been founded");
    if (!is_tidy(world.official, why))
        return OUTCOME_OPEN;
    return all_ready ? OUTCOME_ALL_READY : OUTCOME_SOME_FAILED;
}
