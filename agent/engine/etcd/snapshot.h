/* Filling a SnapshotFile. etcd's format is its database, and then the SHA-256 of that. */
#pragma once

#include "engine/etcd/state.h"
#include "engine/snapshot_file.h"

/* Each of these fills an empty snapshot file and checks its size and sum; a bad one is a permanent error. */

/* From this node's running etcd, which needs no quorum for it. */
int etcd_snapshot_take(Etcd *etcd, SnapshotFile *file, Error *err);

/* From the database in a data directory, whose etcd must be stopped or unable to write. */
int etcd_snapshot_copy_database(Etcd *etcd, const char *directory, SnapshotFile *file, Error *err);

/* Only the checks. */
int etcd_snapshot_check(SnapshotFile *file, Error *err);
