/* Snapshots and restores. Data has no content here, only a revision: the time of its last change. */
#pragma once

#include "world.h"

/* The model's engine, with BackupOps that work on this world. */
const EngineOps *backups_engine(void);

/* Makes some earlier state of the official cluster the newest snapshot. */
void backups_take_snapshot(void);

/* When the engine's own directory is about to be moved to `destination`. */
void backups_note_set_aside(Machine *machine, const char *destination);

/* The revision that the data in place was restored at, or 0 if it is no restore's. It must be whole. */
uint64_t backups_restored_revision(Machine *machine);
