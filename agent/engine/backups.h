/* What an engine must provide to be snapshotted and restored. */
#pragma once

#include "engine/ops.h"
#include "roster/snapshots.h"

/* A snapshot on this machine's disk, in the engine's own format. */
typedef struct SnapshotFile {
    int fd;
    char *origin;      /* for messages */
    uint64_t size;     /* once it has been checked */
    uint64_t revision; /* once it has been inspected */
} SnapshotFile;

#define SNAPSHOT_FILE_EMPTY ((SnapshotFile){ .fd = -1 })

void snapshot_file_clear(SnapshotFile *file);
#define auto_snapshot_file CLEANUP(snapshot_file_clear)

static inline FileRange snapshot_file_content(const SnapshotFile *file) {
    return (FileRange){ .fd = file->fd, .size = file->size };
}

typedef struct BackupSettings {
    const char *store; /* where snapshots go, or NULL */
    Usec every;        /* 0 for only by hand */
    uint64_t keep;
    const char *restore_from; /* what this node's own founding would start from, or NULL */
} BackupSettings;

struct BackupOps {
    BackupSettings (*settings)(const Config *config);

    /* Only from a member that a quorum has just confirmed, so that a stale copy never displaces a good one.
     */
    int (*take)(Engine *engine, SnapshotFile *file, Snapshot *ret, Error *err);

    /* These fill an empty snapshot file and inspect it; a damaged one is a permanent error. The first needs
     * no quorum, nor a running engine. The second takes "latest", an absolute path or a URL. */
    int (*copy_own)(Engine *engine, const EngineData *data, SnapshotFile *file, Error *err);
    int (*fetch)(Engine *engine, const char *source, SnapshotFile *file, Error *err);

    /* Keeps other restores on this node out, and the agent from discarding what is staged. Gives a
     * descriptor. */
    int (*lock)(Engine *engine, Error *err);

    /* Under the lock: readies the data for the claim of `generation`, and drops what was staged for any other
     * but that of `previous`, which may be NULL. `*ret_floor` is the claim's revision_floor. */
    int (*stage)(Engine *engine, const SnapshotFile *file, const char *generation, const Roster *previous,
                 uint64_t *ret_floor, Error *err);
    bool (*is_staged)(Engine *engine, const Roster *claim);

    /* With `restore_from`, before this node claims by itself: readies that data, and notes it in `claim`. */
    int (*stage_configured)(Engine *engine, Roster *claim, Error *err);
};

/* All zero for an engine without backups. */
BackupSettings backup_settings(const Engine *engine);

/* Takes one, saves it, and only then prunes. `ret` is filled once it is saved, even if pruning fails. */
int backup_to_store(Engine *engine, Store *store, Snapshot *ret, Error *err);
