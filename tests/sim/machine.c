#include "machine.h"

#include "base/memory.h"
#include "events.h"
#include "faults.h"
#include "files.h"
#include "promises.h"
#include "raft.h"
#include "steps/steps.h"

Disk *disk_new(void) {
    Disk *disk = NEW(Disk);

    STR_FORMAT(disk->serial, "vol%u", ++world.disks);
    return disk;
}

Disk *disk_clone(const Disk *original) {
    Disk *disk = disk_new();

    disk->data = original->data;
    FOR_EACH (file, &original->files)
        *APPEND(&disk->files) = (File){ str_dup(file->path), json_copy(file->record), str_dup(file->text) };
    return disk;
}

void disk_destroy(Disk *disk) {
    Seat *seat = disk->data.seat;

    if (seat && seat->disk == disk) {
        seat->disk = NULL;
        seat->group->data_lost = world.now;
    }
}

void disk_lose_log(Machine *machine) {
    machine->disk->data.log_lost = true;
    machine->disk->data.has_log = false;
    files_erase(machine, DATA_DIRECTORY "/server/raft");
}

void machine_set_address(Machine *machine, Address address) {
    if (world.holders[machine->address] == machine)
        world.holders[machine->address] = NULL;
    machine->address = address ?: ++world.last_address;
    world.holders[machine->address] = machine;
}

Machine *machine_new(bool worker, Disk *disk, Address address) {
    Machine *machine = NEW(Machine);

    machine->index = world.machines.count;
    machine->worker = worker;
    machine->disk = disk ?: disk_new();
    STR_FORMAT(machine->id, "%c%zu", worker ? 'w' : 'v', machine->index + 1);
    machine_set_address(machine, address);
    faults_choose_listing(machine);
    return *APPEND(&world.machines) = machine;
}

Machine *machine_named(const char *id) {
    uint64_t number = 0;

    return id[0] && str_to_u64(id + 1, &number) && number - 1 < world.machines.count
               ? world.machines.items[number - 1]
               : NULL;
}

Usec machine_clock(const Machine *machine) {
    return SECOND + world.now - machine->booted_at + machine->clock_step;
}

const Config *machine_config(const Machine *machine) {
    return machine->worker ? world.worker_config : world.voter_config;
}

Step *machine_new_step(const char *name) {
    return step_new(name, (Paths){ str_dup(RUNTIME_DIRECTORY), str_dup(STATE_DIRECTORY) });
}

static void run_cluster_step(void) {
    Step *step = machine_new_step("cluster");
    Error err;

    (void) step_load(step, false, &err);
    violation("simulator", "the cluster step has ended with status %d", cluster_step(step));
}

static void run_signal_step(void) {
    (void) signal_step(machine_new_step("signal"));
}

static void run_guard(void) {
    Machine *machine = this_machine();

    if (guard_engine(machine_new_step("guard"), world.model->engine->service->guarded_unit) == EXIT_SUCCESS)
        daemon_start(machine);
}

void machine_start_engine(Machine *machine) {
    if (machine->daemon.phase != DAEMON_STOPPED || machine->processes[PROCESS_GUARD].alive)
        return;
    if (world.model->engine->service->guarded_unit)
        process_start(machine, PROCESS_GUARD, run_guard, draw_between(0, SECOND));
    else
        daemon_start(machine);
}

static void start_step(Machine *machine, ProcessKind kind, Usec delay) {
    static void (*const mains[])(void) = {
        [PROCESS_CLUSTER] = run_cluster_step, [PROCESS_SIGNAL] = run_signal_step, [PROCESS_GUARD] = run_guard
    };

    process_start(machine, kind, mains[kind], delay);
}

void machine_restart_step(Machine *machine, ProcessKind kind) {
    machine->asleep_at = 0;
    if (kind == PROCESS_OPERATOR)
        process_kill(&machine->processes[kind]);
    else if (machine->processes[kind].alive)
        start_step(machine, kind, SECOND);
}

static void boot(void *subject, UNUSED uint64_t detail) {
    Machine *machine = subject;

    if (machine->on || machine->terminated)
        return;
    trace(machine, "boots at %s with disk %s", address_text(machine->address).text, machine->disk->serial);
    machine->on = true;
    machine->booted_at = world.now;
    promises_note_boot(machine);
    start_step(machine, PROCESS_CLUSTER, draw_between(0, 200 * MSEC));
    start_step(machine, PROCESS_SIGNAL, 0);
    if (world.model->engine->service->guarded_unit)
        machine_start_engine(machine);
    world_changed();
}

void machine_boot_after(Machine *machine, Usec delay) {
    event_after(delay, boot, machine, 0);
}

void machine_cut_power(Machine *machine) {
    for (ProcessKind kind = 0; kind < PROCESS_KINDS; kind++) {
        process_kill(&machine->processes[kind]);
        record_clear(&machine->records[kind]);
    }
    daemon_stop(machine, "the power is off");
    strlist_clear(&machine->first_arguments);
    files_cut_power(machine);
    machine->launches_unguarded = false;
    machine->on = machine->second_runs = machine->has_registered = false;
    machine->clock_step = machine->frozen_until = 0;
    world_changed();
}

void machine_terminate(Machine *machine) {
    if (machine->terminated)
        return;
    trace(machine, "is terminated");
    machine_cut_power(machine);
    disk_destroy(machine->disk);
    machine->terminated = true;
    machine->terminated_at = world.now;
    world.holders[machine->address] = NULL;
}
