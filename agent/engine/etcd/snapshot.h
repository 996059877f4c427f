/* Filling a SnapshotFile. etcd's format is its database, and then the SHA-256 of that. */
#pragma once

#include "engine/backups.h"
#include "engine/etcd/state.h"

/* Each of these fills an empty snapshot file and checks its size and sum; a bad one is a permanent error.
 * Copies lie beside etcd's data and have no name, so that nothing is left of them however the process ends.
 */

/* From this node's running etcd, which needs no quorum for it. */
int etcd_snapshot_take(Etcd *etcd, SnapshotFile *file, Error *err);

/* From the database of this node's etcd, which must be stopped or unable to write. */
int etcd_snapshot_copy_database(Etcd *etcd, SnapshotFile *file, Error *err);

/* From "latest", a path or a URL. */
int etcd_snapshot_fetch(Etcd *etcd, const char *source, SnapshotFile *file, Error *err);

/* Where snapshots go, or NULL if neither SnapshotStore= nor Store= names a store. */
const char *etcd_snapshot_store(const Config *config);
