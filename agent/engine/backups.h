/* What an engine must provide to be snapshotted and restored. */
#pragma once

#include "engine/backup_keys.h"
#include "engine/snapshot_file.h"

struct BackupOps {
    const BackupConfig *(*config)(const Config *config);
    const char *state_name; /* of the directory, within the data directory, that a restore makes */

    /* Only from a member that a quorum has just confirmed, so that a stale copy never displaces a good one.
     * Fills in the snapshot's cluster id and revision. */
    int (*take)(Engine *engine, SnapshotFile *file, Snapshot *ret, Error *err);

    /* Checks all of a file that was fetched, and fills in its revision. Damage is a permanent error. */
    int (*inspect)(Engine *engine, SnapshotFile *file, Error *err);

    /* Fills an empty snapshot file and inspects it. It needs no quorum, nor a running engine. */
    int (*copy_own)(Engine *engine, const EngineData *data, SnapshotFile *file, Error *err);

    /* Makes `directory`, and `state_name` in it. `floor` is the roster's revision_floor, and may be raised.
     */
    int (*build)(Engine *engine, const SnapshotFile *file, const char *directory, uint64_t *floor,
                 Error *err);
};

/* What is in force: `store` may be that of Store=, and is NULL if there is none; `every` is 0 for only by
 * hand. All zero for an engine without backups. */
BackupConfig backup_settings(const Engine *engine);

/* Offline. */
int backup_check_config(const EngineOps *ops, const Config *config, Error *err);
