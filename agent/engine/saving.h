/* Putting snapshots into their store, and proving that they restore. All of this blocks. */
#pragma once

#include "engine/backups.h"
#include "roster/snapshot_record.h"
#include "roster/stamp.h"

/* This node's cluster in the store for snapshots. Start it zeroed. */
typedef struct Archive {
    Engine *engine;
    Store *store;
    Stamp stamp;
    Snapshot newest; /* `taken` is 0 if there is none */
    SnapshotRecord record;
} Archive;

/* Reads what is there. */
int archive_open(Engine *engine, Archive *ret, Error *err);
void archive_clear(Archive *archive);
#define auto_archive CLEANUP(archive_clear)

/* When the newest snapshot last held all that the cluster had; 0 without one. */
time_t archive_current_at(const Archive *archive);

/* Takes a snapshot, saves it and the secrets, and only then prunes. `newest` is the new one once it is saved,
 * even if the rest fails. */
int archive_save(Archive *archive, Error *err);

/* The same, but if nothing has changed since the newest snapshot, only notes that. */
int archive_save_changes(Archive *archive, Error *err);

/* Only what follows the saving. */
int archive_tidy_up(Archive *archive, Error *err);

/* Restores the newest snapshot into a scratch directory, and leaves it inspected in `file`. */
int archive_verify(Archive *archive, SnapshotFile *file, Error *err);

/* Before a risky step, such as "rotating the CA". Does nothing if snapshots are off. It asks this voter, and
 * then the others of `roster`, which may be NULL. */
int backup_before(Engine *engine, const Roster *roster, const char *step, Error *err);
