/* Founding from a snapshot. The new member's data is staged beside the old before the roster is claimed, so a
 * snapshot that cannot be used changes nothing. After the claim, one rename puts it in place. */
#pragma once

#include "engine/etcd/snapshot.h"

/* These are of BackupOps. A new cluster starts far above both its snapshot's revision and the earlier floor;
 * with an etcd that cannot do that, there is a warning and the floor stays. */
int restore_fetch(Engine *engine, const char *source, SnapshotFile *file, Error *err);
int restore_lock(Engine *engine, Error *err);
int restore_stage(Engine *engine, const SnapshotFile *file, const char *generation, const Roster *previous,
                  uint64_t *ret_floor, Error *err);
bool restore_is_staged(Engine *engine, const Roster *claim);

/* It works in the background. */
int restore_stage_configured(Engine *engine, Roster *claim, Error *err);

/* Whether the founder must call restore_install() in place of starting an empty cluster. */
bool restore_is_due(const Etcd *etcd, const Roster *claim);
int restore_install(Etcd *etcd, const Roster *claim, Error *err);

/* For a node that joins, or is a member: drops what it had staged in vain. */
void restore_discard(Etcd *etcd);
