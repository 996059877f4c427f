#include "turns.h"

#include "events.h"
#include "machine.h"
#include "maintenance/requests.h"
#include "raft.h"
#include "steps/cluster/reconfigure.h"
#include "store.h"

#define PATIENCE (40 * SECOND)

/* A command that runs on a machine. */
typedef struct Wish {
    RequestState state;
    bool kept;
    Usec boot, until;
} Wish;

static struct { Wish maintenance, restart; } wishes[MACHINES_MAX];

static Wish *wish_of(const Machine *machine, TurnPurpose purpose) {
    Wish *wish =
        purpose == TURN_MAINTENANCE ? &wishes[machine->index].maintenance : &wishes[machine->index].restart;

    if (!machine->on || wish->boot != machine->booted_at || (!wish->kept && world.now > wish->until))
        wish->state = REQUEST_NONE;
    wish->kept &= wish->state != REQUEST_NONE;
    return wish;
}

/* P4: nobody is let stop while another voter is down, or may stop too. */
static void check_stop(const Machine *machine, const char *what) {
    const Seat *seat = machine->daemon.seat;
    Usec since = world.current->turn_began;

    if (machine->worker || !seat || !seat->votes || !seat->in_touch || seat->touch_changed >= since ||
        seat->group->given_up)
        return;
    FOR_EACH (each, &seat->group->voters) {
        const Seat *voter = *each;
        if (voter == seat || voter->votes_since >= since)
            continue;
        if (seat_last_touch(voter) < since)
            violation("P4", "%s %s, but member %s is down", machine->id, what, voter->id);

        /* The turn is lost with the roster that records it. */
        if (voter->runner && wish_of(voter->runner, TURN_MAINTENANCE)->kept && !world.roster_damaged)
            violation("P4", "%s %s, but %s may stop too", machine->id, what, voter->runner->id);
    }
}

static void use_turn(void *subject, UNUSED uint64_t detail) {
    Machine *machine = subject;
    Wish *wish = wish_of(machine, TURN_MAINTENANCE);

    if (!wish->kept)
        return;
    wish->state = REQUEST_NONE;
    if (one_in(4)) {
        trace(machine, "OPERATOR: muster maintenance end");
        return;
    }
    trace(machine, "OPERATOR: reboot");
    machine_cut_power(machine);
    machine_boot_after(machine, draw_between(SECOND, 10 * SECOND));
}

SEAM Request request_read(UNUSED const char *runtime_directory, TurnPurpose purpose) {
    const Wish *wish = wish_of(this_machine(), purpose);

    return (Request){ purpose, .kept = wish->kept, .state = wish->state };
}

SEAM int request_answer(UNUSED const char *runtime_directory, Request *request, RequestState state,
                        UNUSED const char *detail, UNUSED Error *err) {
    Machine *machine = this_machine();
    Wish *wish = wish_of(machine, request->purpose);

    if (request->state == REQUEST_NONE || wish->state == REQUEST_NONE)
        return 0;
    wish->state = request->state = state;
    if (request->purpose == TURN_MAINTENANCE && state == REQUEST_MET && !wish->kept) {
        check_stop(machine, "is told that it may stop");
        wish->kept = true;
        event_after(draw_between(0, 8 * SECOND), use_turn, machine, 0);
    }
    return 0;
}

/* The agent calls this before it stops its engine, and the next afterwards. */
SEAM int reconfigure_check(UNUSED const Step *step, UNUSED const Engine *running, UNUSED Sources *ret,
                           UNUSED Error *err) {
    const Voter *entry = roster_find_node(world.roster, this_machine()->id);

    if (entry && entry->turn.held == TURN_RESTART && entry->turn.order != ORDER_GIVEN &&
        !world.roster_damaged)
        check_stop(this_machine(), "restarts its engine");
    return 0;
}

SEAM int reconfigure_apply(UNUSED const Step *step, UNUSED const Sources *sources, UNUSED Error *err) {
    return 0;
}

static void order_restarts(void) {
    auto_roster Roster *roster = NULL;
    Error err;

    if (roster_read(&simulated_store, &roster, &err) != STORE_FOUND || roster->phase != FORMED)
        return;
    trace(this_machine(), "OPERATOR: muster restart --all");
    if (roster_order_restarts(roster, &err) >= 0)
        (void) roster_write(&simulated_store, roster, &err);
}

/* Half the time on every machine at once. */
static void make_wish(UNUSED void *subject, UNUSED uint64_t detail) {
    Machine *chosen = world.machines.items[draw_between(0, world.machines.count - 1)];
    TurnPurpose purpose = one_in(3) ? TURN_RESTART : TURN_MAINTENANCE;
    bool everywhere = one_in(2);

    if (one_in(4) && chosen->on && !chosen->processes[PROCESS_OPERATOR].alive) {
        process_start(chosen, PROCESS_OPERATOR, order_restarts, 0);
        return;
    }
    FOR_EACH (each, &world.machines) {
        Machine *machine = *each;
        Wish *wish = wish_of(machine, purpose);
        if (!machine->on || wish->kept || (!everywhere && machine != chosen) ||
            machine->signalled == SIGNALLED_NOTHING)
            continue;
        trace(machine, "OPERATOR: asks for %s", turn_purpose_name(purpose));
        *wish = (Wish){ REQUEST_WAITING, .boot = machine->booted_at, .until = world.now + PATIENCE };
        world.disturbed_until = MAX(world.disturbed_until, wish->until + 20 * SECOND);
    }
}

void turns_begin(Usec duration) {
    memset(wishes, 0, sizeof(wishes));
    for (uint64_t left = one_in(4) ? draw_between(1, 3) : 0; left > 0; left--)
        event_after(draw_between(duration / 4, duration), make_wish, NULL, 0);
}

bool turns_are_over(Error *why) {
    const Voter *holder = roster_find_turn(world.roster);
    const Machine *machine = holder ? machine_named(holder->node) : NULL;
    const Seat *seat = machine ? machine->daemon.seat : NULL;

    return !seat || !seat->in_touch || error_set(why, false, "%s still holds the turn", holder->node);
}
