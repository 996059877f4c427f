/* Founding from a snapshot. The new member's data is staged beside the old before the roster is claimed, so a
 * snapshot that cannot be used changes nothing. After the claim, one rename puts it in place. */
#pragma once

#include "engine/restore_disk.h"
#include "io/child.h"

/* Fills an empty snapshot file from "latest", an absolute path or a URL, and inspects it. */
int restore_fetch(Engine *engine, const char *source, SnapshotFile *file, Error *err);

/* Builds a member's data from it, and deletes that again. */
int restore_rehearse(Engine *engine, const SnapshotFile *file, Error *err);

/* Under the lock: readies the data for the claim of `generation`, and drops what was staged for any other but
 * that of `previous`, which may be NULL. `*ret_floor` is the claim's revision_floor. */
int restore_stage(Engine *engine, const SnapshotFile *file, const char *generation, const Roster *previous,
                  uint64_t *ret_floor, Error *err);
bool restore_is_staged(const Engine *engine, const Roster *claim);

/* The agent's own work on RestoreFrom=, which a child process does. Start it zeroed. */
typedef struct Staging {
    Engine *engine;
    Child job;
    bool done, failed;
    uint64_t floor;
    Error problem;
    Usec next_try;
} Staging;

/* Before this node claims by itself: readies the data of RestoreFrom=, and notes it in `claim`. */
int restore_stage_configured(Engine *engine, Staging *staging, Roster *claim, Error *err);

/* Whether this founding is a restore. The founder then calls the next three: before it fetches its secrets,
 * in place of starting an empty cluster, and before it commits. */
bool restore_is_due(const Engine *engine, const Roster *claim);
int restore_prepare(Engine *engine, Staging *staging, const Roster *claim, Error *err);
int restore_install(Engine *engine, Staging *staging, const Roster *claim, Error *err);
int restore_finish(Engine *engine, Error *err);

/* For a node that joins, or is a member: drops what it had staged in vain. */
void restore_discard(Engine *engine, Staging *staging, bool has_quorum);
