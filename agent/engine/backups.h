/* What an engine must provide to be snapshotted and restored. */
#pragma once

#include "engine/backup_keys.h"
#include "engine/snapshot_file.h"

/* How far on a member is. 0 means "not known". */
typedef struct Position {
    uint64_t revision; /* as in a snapshot */
    uint64_t index;    /* in the log: it grows with every change of any kind */
} Position;

struct BackupOps {
    const BackupConfig *(*config)(const Config *config);
    const char *state_name; /* of the directory, within the data directory, that a restore makes */

    /* Needs no quorum. */
    int (*locate)(Engine *engine, const Endpoint *voter, Position *ret, Error *err);

    /* Only from a member that a quorum has just confirmed, so that a stale copy never displaces a good one.
     * Fills in the file's revision, and its cluster id if the engine shows one. */
    int (*take)(Engine *engine, SnapshotFile *file, Error *err);

    /* Adds the keys that open the snapshots and are not in them. May be NULL. */
    int (*read_keyring)(Engine *engine, json_object *keyring, Error *err);

    /* Checks all of a file that was fetched. Damage is a permanent error. */
    int (*inspect)(Engine *engine, SnapshotFile *file, Error *err);

    /* These two take the data directory, or one that was set aside. The first leaves "" where it cannot tell.
     * The second fills an empty snapshot file and inspects it, and needs no quorum, nor a running engine. */
    void (*identify)(Engine *engine, const char *directory, char cluster_id[ID_SIZE]);
    int (*copy_data)(Engine *engine, const char *directory, SnapshotFile *file, Error *err);

    /* Makes `directory`, and `state_name` in it. `floor` is the roster's revision_floor, and may be raised;
     * it is NULL in a rehearsal. */
    int (*build)(Engine *engine, const SnapshotFile *file, const char *directory, uint64_t *floor,
                 Error *err);

    /* These two may be NULL. The first makes what was built the founder's, just before it is moved into
     * place. The second sees to it that the running cluster of one works, just before the commit. */
    int (*assign)(Engine *engine, const char *state_directory, const Roster *claim, Error *err);
    int (*finish)(Engine *engine, Error *err);
};

/* What is in force: `store` may be that of Store=, and is NULL if there is none; `every` is 0 for only by
 * hand. All zero for an engine without backups. */
BackupConfig backup_settings(const Engine *engine);

/* Offline. */
int backup_check_config(const EngineOps *ops, const Config *config, Error *err);
