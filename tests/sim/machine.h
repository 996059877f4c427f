/* A VM's life, and the processes that its init starts. */
#pragma once

#include "steps/step.h"
#include "world.h"

Disk *disk_new(void);

/* As from a snapshot: the same bytes under another serial number. */
Disk *disk_clone(const Disk *original);

/* Whatever was on it is gone for good. */
void disk_destroy(Disk *disk);

/* Made now, and still off. `disk` may be NULL for a blank one, and `address` 0 for a fresh one. */
Machine *machine_new(bool worker, Disk *disk, Address address);
Machine *machine_named(const char *id);
void machine_set_address(Machine *machine, Address address);

void machine_boot_after(Machine *machine, Usec delay);
void machine_cut_power(Machine *machine);

/* Its disk goes with it, unless the caller has taken that. */
void machine_terminate(Machine *machine);

/* Kills a step, which init then starts again. */
void machine_restart_step(Machine *machine, ProcessKind kind);

/* As `systemctl start` of the engine's unit, behind the guard if it has one. */
void machine_start_engine(Machine *machine);

Usec machine_clock(const Machine *machine);
const Config *machine_config(const Machine *machine);

/* For the running process. */
Step *machine_new_step(const char *name);

/* Its data no longer counts for the member. */
void disk_lose_log(Machine *machine);
