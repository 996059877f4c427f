/* etcd's own program for snapshots: etcdutl, or before 3.5 etcdctl. */
#pragma once

#include "engine/etcd/snapshot.h"

/* Prefers one that lies beside etcd, which is of its version. -ENOENT, permanent, if there is none. */
int tool_find(const Etcd *etcd, char **ret, Error *err);

/* Walks the whole database, and fills in the snapshot's revision. A damaged one is a permanent error. */
int tool_inspect(const char *tool, SnapshotFile *file, Error *err);

/* From 3.5.10 on. */
bool tool_can_bump(const char *tool);

/* Makes `directory`, which must not exist, the data of a new cluster with this node as its only member.
 * Unless `bump` is 0, the revision goes up by that much and all earlier ones count as compacted. */
int tool_restore(const char *tool, const Etcd *etcd, const SnapshotFile *file, uint64_t bump,
                 const char *directory, Error *err);
