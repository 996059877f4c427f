#include "faults.h"

#include "cloud.h"
#include "events.h"
#include "machine.h"
#include "operator.h"
#include "promises.h"
#include "raft.h"
#include "roster/mark.h"
#include "store.h"

/* Together these stay below GoneAfter=, which is the one place where muster must trust a duration. */
#define LONGEST_HIDING (20 * SECOND)
#define LARGEST_CLOCK_STEP (40 * SECOND)

enum {
    SCHEDULE_MACHINES_MAX = 14
};

static struct {
    uint32_t kinds; /* a bit for each */
    unsigned at_points, point_rarity, message_rarity;
    uint64_t *tally;
} plan;

static Usec draw_duration(void) {
    Usec duration = one_in(2) ? draw_between(100 * MSEC, 8 * SECOND) : draw_between(8 * SECOND, MINUTE);

    world.disturbed_until = MAX(world.disturbed_until, world.now + duration);
    return duration;
}

static bool is_planned(Fault fault) {
    return plan.kinds >> fault & 1;
}

static void replace(const Machine *old, Disk *disk) {
    if (world.machines.count < SCHEDULE_MACHINES_MAX)
        machine_boot_after(machine_new(old->worker, disk, old->terminated && one_in(3) ? old->address : 0),
                           draw_duration() / 3);
}

static void crash_agent(Machine *machine, ProcessKind kind) {
    /* The new process starts its wait for the node's leaving afresh. */
    if (kind == PROCESS_SIGNAL)
        promises_allow_delay(machine, MINUTE + SECOND);
    machine_restart_step(machine, kind);
}

static void crash_engine(Machine *machine, UNUSED ProcessKind kind) {
    daemon_stop(machine, "it has crashed");
    if (world.model->engine->service->guarded_unit)
        machine_start_engine(machine);
}

static void cut_power(Machine *machine, UNUSED ProcessKind kind) {
    machine_cut_power(machine);
    machine_boot_after(machine, draw_duration());
}

static void lose_disk(Machine *machine, ProcessKind kind) {
    cut_power(machine, kind);
    disk_destroy(machine->disk);
    machine->disk = disk_new();
}

static void change_address(Machine *machine, ProcessKind kind) {
    cut_power(machine, kind);
    machine_set_address(machine, 0);
}

static void pause_agent(Machine *machine, ProcessKind kind) {
    Usec duration = draw_duration();

    if (kind == PROCESS_SIGNAL)
        promises_allow_delay(machine, duration);
    machine->processes[kind].paused_until = world.now + duration;
}

static void thaw(UNUSED void *subject, UNUSED uint64_t detail) {
    world_changed();
}

static void freeze(Machine *machine, Usec duration) {
    promises_allow_delay(machine, duration);
    machine->asleep_at = machine->processes[PROCESS_CLUSTER].awaits_records ? world.now : 0;
    machine->frozen_until = world.now + duration;
    event_after(duration, thaw, NULL, 0);
    world_changed();
}

static void pause_vm(Machine *machine, UNUSED ProcessKind kind) {
    freeze(machine, draw_duration());
}

static void heal(UNUSED void *subject, uint64_t side) {
    trace(NULL, "a partition heals");
    FOR_EACH (machine, &world.machines)
        if ((*machine)->side == side)
            (*machine)->side = 0;
    world_changed();
}

static void partition(Machine *machine, UNUSED ProcessKind kind) {
    unsigned side = (unsigned) draw_between(1, UINT32_MAX);

    FOR_EACH (other, &world.machines)
        if (*other == machine || one_in(4)) {
            trace(*other, "is cut off");
            (*other)->side = side;
        }
    event_after(draw_duration(), heal, NULL, side);
    world_changed();
}

static void cut_store(Machine *machine, UNUSED ProcessKind kind) {
    Usec until = world.now + draw_duration();
    bool for_all = one_in(2);

    FOR_EACH (other, &world.machines)
        if (for_all || *other == machine)
            (*other)->store_cut_until = until;
}

static void cut_cloud(UNUSED Machine *machine, UNUSED ProcessKind kind) {
    Usec until = world.now + draw_duration();

    FOR_EACH (other, &world.machines)
        (*other)->cloud_cut_until = until;
}

/* CLOCK_BOOTTIME can only leap forwards. */
static void step_clock(Machine *machine, UNUSED ProcessKind kind) {
    machine->clock_step = draw_between(machine->clock_step, LARGEST_CLOCK_STEP);
}

static void clone_volume(Machine *machine, UNUSED ProcessKind kind) {
    Disk *copy = disk_clone(machine->disk);

    if (one_in(3))
        machine_terminate(machine);
    replace(machine, copy);
}

static void move_volume(Machine *machine, UNUSED ProcessKind kind) {
    Disk *disk = machine->disk;

    machine_cut_power(machine);
    machine->disk = disk_new();
    machine_terminate(machine);
    replace(machine, disk);
}

static void terminate(Machine *machine, UNUSED ProcessKind kind) {
    machine_terminate(machine);
    if (!one_in(5))
        replace(machine, NULL);
}

static void give_notice(Machine *machine, UNUSED ProcessKind kind) {
    cloud_give_notice(machine);
    if (!one_in(5))
        replace(machine, NULL);
}

static void delete_roster(UNUSED Machine *machine, UNUSED ProcessKind kind) {
    store_delete(ROSTER_KEY);
    if (one_in(3))
        store_delete(MARK_KEY);
}

static void roll_roster_back(UNUSED Machine *machine, UNUSED ProcessKind kind) {
    store_roll_roster_back();
}

static void delete_secrets(UNUSED Machine *machine, UNUSED ProcessKind kind) {
    store_delete("secrets/");
}

/* Often with a new voter, since that is what would found a second cluster. */
static void delete_store(Machine *machine, UNUSED ProcessKind kind) {
    store_delete("");
    if (one_in(2))
        replace(machine, NULL);
}

/* As when all volumes come back from the cloud's snapshots, or a group recreates its VMs. */
static void change_ids(Machine *struck, ProcessKind kind) {
    bool of_all = one_in(2), of_node = one_in(2);

    for (size_t i = 0, count = world.machines.count; i < count; i++) {
        Machine *machine = world.machines.items[i];
        Disk *disk = machine->disk;
        if (!machine->on || (machine != struck && !of_all))
            continue;
        if (disk->data.seat && disk->data.seat->disk == disk)
            disk->data.seat->disowned = true;
        STR_FORMAT(disk->serial, "vol%u", ++world.disks);
        cut_power(machine, kind);
        if (of_node && world.machines.count < SCHEDULE_MACHINES_MAX) {
            machine->disk = disk_new();
            machine_terminate(machine);
            machine_boot_after(machine_new(machine->worker, disk, machine->address), draw_duration() / 3);
        }
    }
}

static void lose_log(Machine *machine, ProcessKind kind) {
    const Seat *seat = machine->disk->data.seat;

    cut_power(machine, kind);
    if (seat && seat->confirmed && !machine->worker && seat->votes)
        disk_lose_log(machine);
}

/* The other voters look dead to the operator, and come back afterwards. */
static void restore(Machine *machine, UNUSED ProcessKind kind) {
    Usec duration = draw_duration(), until = world.now + duration + draw_between(0, 20 * SECOND);
    unsigned side = (unsigned) draw_between(1, UINT32_MAX);
    uint64_t how = draw_between(0, 2);

    if (machine->worker)
        return;
    FOR_EACH (each, &world.machines) {
        Machine *other = *each;
        if (other == machine || other->worker || !other->on)
            continue;
        if (one_in(2))
            other->store_cut_until = until;
        if (how == 0)
            freeze(other, duration);
        else if (how == 1)
            other->side = side;
        else {
            machine_cut_power(other);
            machine_boot_after(other, duration);
        }
    }
    world.disturbed_until = MAX(world.disturbed_until, until);
    event_after(duration, heal, NULL, side);
    world_changed();
    operator_restore_on(machine, draw_between(0, duration / 2));
}

static const struct {
    const char *name;
    void (*strike)(Machine *machine, ProcessKind kind);
    unsigned rarity; /* one schedule in so many has it */
} kinds[FAULT_KINDS] = {
    [FAULT_AGENT_CRASH] = { "agent crash", crash_agent, 2 },
    [FAULT_ENGINE_CRASH] = { "engine crash", crash_engine, 4 },
    [FAULT_POWER_CUT] = { "power cut", cut_power, 2 },
    [FAULT_LOST_DISK] = { "crash without the disk", lose_disk, 4 },
    [FAULT_NEW_ADDRESS] = { "reboot at a new address", change_address, 6 },
    [FAULT_AGENT_PAUSE] = { "agent pause", pause_agent, 2 },
    [FAULT_VM_PAUSE] = { "VM pause", pause_vm, 4 },
    [FAULT_PARTITION] = { "partition", partition, 2 },
    [FAULT_STORE_OUTAGE] = { "store outage", cut_store, 4 },
    [FAULT_CLOUD_OUTAGE] = { "cloud outage", cut_cloud, 6 },
    [FAULT_CLOCK_STEP] = { "clock step", step_clock, 4 },
    [FAULT_CLONED_VOLUME] = { "cloned volume", clone_volume, 4 },
    [FAULT_MOVED_VOLUME] = { "moved volume", move_volume, 3 },
    [FAULT_TERMINATION] = { "termination without notice", terminate, 4 },
    [FAULT_NOTICE] = { "termination with notice", give_notice, 3 },
    [FAULT_DELETED_ROSTER] = { "deleted roster", delete_roster, 10 },
    [FAULT_ROLLED_BACK_ROSTER] = { "rolled-back roster", roll_roster_back, 10 },
    [FAULT_DELETED_SECRETS] = { "deleted secrets", delete_secrets, 12 },
    [FAULT_DELETED_STORE] = { "deleted store", delete_store, 12 },
    [FAULT_NEW_IDS] = { "new node id or disk id", change_ids, 12 },
    [FAULT_LOST_LOG] = { "lost log", lose_log, 8 },
    [FAULT_RESTORE] = { "restore with members away", restore, 8 },
    [FAULT_LOST_REQUEST] = { "lost request", NULL, 3 },
    [FAULT_LATE_REQUEST] = { "late request", NULL, 2 },
    [FAULT_REPEATED_REQUEST] = { "repeated request", NULL, 3 },
    [FAULT_LOST_REPLY] = { "lost reply", NULL, 3 },
    [FAULT_LATE_REPLY] = { "late reply", NULL, 3 },
    [FAULT_STALE_LISTING] = { "stale listing", NULL, 2 },
};

const char *fault_name(Fault fault) {
    return kinds[fault].name;
}

static void note(const Machine *machine, Fault fault) {
    trace(machine, "FAULT: %s", kinds[fault].name);
    plan.tally[fault]++;
}

static void hide(Machine *machine) {
    machine->listed_from = world.now + draw_between(0, LONGEST_HIDING);
    machine->hides_when_struck = false;
    world.disturbed_until = MAX(world.disturbed_until, machine->listed_from);
}

static void strike(void *subject, uint64_t process) {
    Machine *machine = subject;
    Fault fault;

    if (!machine->on || !(plan.kinds & ((1U << MACHINE_FAULTS) - 1)))
        return;
    do
        fault = (Fault) draw_between(0, MACHINE_FAULTS - 1);
    while (!is_planned(fault));
    note(machine, fault);
    if (machine->hides_when_struck)
        hide(machine);
    kinds[fault].strike(machine, (ProcessKind) process);
}

static void strike_any(UNUSED void *subject, UNUSED uint64_t detail) {
    strike(world.machines.items[draw_between(0, world.machines.count - 1)],
           one_in(5) ? PROCESS_SIGNAL : PROCESS_CLUSTER);
}

void faults_begin(Usec duration, uint64_t tally[FAULT_KINDS]) {
    const char *only = getenv("MUSTER_SIM_FAULTS");

    plan.kinds = 0;
    plan.tally = tally;
    for (Fault fault = 0; fault < FAULT_KINDS; fault++)
        plan.kinds |=
            (uint32_t) (only ? strstr(only, kinds[fault].name) != NULL : one_in(kinds[fault].rarity))
            << fault;
    plan.at_points = (unsigned) draw_between(0, 4);
    plan.point_rarity = (unsigned) (one_in(4) ? draw_between(3, 12) : draw_between(12, 80));
    plan.message_rarity = (unsigned) draw_between(6, 40);

    /* Those that come close together meet the cluster in the middle of its answer to the first. */
    Usec at = 0;
    for (uint64_t left = draw_between(0, 5); left > 0; left--) {
        at = at && one_in(2) ? at + draw_between(0, 6 * SECOND) : draw_between(0, duration);
        event_after(at, strike_any, NULL, 0);
    }
}

void faults_end(void) {
    plan.kinds = plan.at_points = 0;
}

void fault_point(void) {
    if (plan.at_points == 0 || !one_in(plan.point_rarity))
        return;
    plan.at_points--;
    event_after(0, strike, this_machine(), world.current->kind);
    process_sleep(0);
}

static void cut_power_at_once(void *machine, UNUSED uint64_t detail) {
    if (!((Machine *) machine)->on)
        return;
    note(machine, FAULT_POWER_CUT);
    cut_power(machine, PROCESS_CLUSTER);
}

void fault_point_in_restore(void) {
    if (!is_planned(FAULT_POWER_CUT) || !one_in(8)) {
        fault_point();
        return;
    }
    event_after(0, cut_power_at_once, this_machine(), 0);
    process_sleep(0);
}

void fault_hold_up(void) {
    if (!is_planned(FAULT_AGENT_PAUSE) || this_machine()->daemon.phase != DAEMON_UP || !one_in(2))
        return;
    note(this_machine(), FAULT_AGENT_PAUSE);
    pause_agent(this_machine(), world.current->kind);
    process_sleep(0);
}

bool fault_hits_message(Fault fault, Message message) {
    unsigned rarity = message == MESSAGE_REMOVAL  ? 2
                      : message == MESSAGE_CHANGE ? plan.message_rarity
                                                  : 5 * plan.message_rarity;

    if (!is_planned(fault) || !one_in(rarity))
        return false;
    note(this_machine(), fault);
    return true;
}

void faults_choose_listing(Machine *machine) {
    if (!is_planned(FAULT_STALE_LISTING))
        return;
    plan.tally[FAULT_STALE_LISTING]++;
    machine->hides_when_struck = one_in(2);
    if (!machine->hides_when_struck)
        hide(machine);
    machine->listing_lag = draw_between(0, LONGEST_HIDING);
    machine->vanishes = one_in(4);
}

static void replace_failed(void *machine, UNUSED uint64_t detail) {
    if (!((Machine *) machine)->terminated)
        terminate(machine, PROCESS_CLUSTER);
}

void faults_answer_failure(Machine *machine) {
    if (plan.kinds && one_in(2))
        event_after(draw_between(0, 5 * SECOND), replace_failed, machine, 0);
}
