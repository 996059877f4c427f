/* A snapshot on this machine's disk, in the engine's own format. Copies lie beside the engine's data and have
 * no name, so that nothing is left of them however the process ends. */
#pragma once

#include "engine/ops.h"
#include "roster/snapshots.h"

typedef struct SnapshotFile {
    int fd;
    char *origin;  /* for messages */
    uint64_t size; /* once it has been measured */

    /* Once it has been inspected. */
    uint64_t revision;
    char contents[256]; /* a few words for the operator */

    bool is_data;             /* a copy of a member's own files, where that differs from a snapshot */
    char cluster_id[ID_SIZE]; /* "" if that is not known */

    /* From beside it in its store, or NULL: the voters' secrets, and BackupOps.read_keyring's. */
    json_object *secrets, *keyring;
} SnapshotFile;

#define SNAPSHOT_FILE_EMPTY ((SnapshotFile){ .fd = -1 })

void snapshot_file_clear(SnapshotFile *file);
#define auto_snapshot_file CLEANUP(snapshot_file_clear)

static inline FileRange snapshot_file_content(const SnapshotFile *file) {
    return (FileRange){ .fd = file->fd, .size = file->size };
}

/* Opens an empty copy. */
int snapshot_file_create(const Engine *engine, SnapshotFile *file, Error *err);

/* Fails unless so many more bytes on the descriptor's disk leave the engine enough. */
int snapshot_check_space(int fd, uint64_t size, Error *err);

/* A Sink that appends to the SnapshotFile in `context`, while there is such room. */
int snapshot_file_append(void *context, const char *bytes, size_t size, Error *err);

/* A path to it for other programs, though it may have no name. */
char *snapshot_file_path(const SnapshotFile *file);

/* Fills in its size, and refuses what cannot be a snapshot. */
int snapshot_file_measure(SnapshotFile *file, Error *err);

/* Fills an empty one from "latest" in `store_url`, which may be NULL, or from an absolute path or a URL. */
int snapshot_file_fetch(const Engine *engine, const char *store_url, const char *source, SnapshotFile *file,
                        Error *err);

/* Adds what the store that it came from knows about it. */
int snapshot_file_fetch_secrets(const Engine *engine, SnapshotFile *file, Error *err);
