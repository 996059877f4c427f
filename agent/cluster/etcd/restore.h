/* Founding from a snapshot. The new member's data is staged beside the old before the roster is claimed, so a
 * snapshot that cannot be used changes nothing. After the claim, one rename puts it in place. */
#pragma once

#include "cluster/etcd/image.h"

/* Keeps other restores on this node out, and the agent from discarding what is staged. Gives a descriptor. */
int restore_lock(const Etcd *etcd, Error *err);

/* Under the lock, from an inspected image, for the claim of this generation and no other. The new cluster
 * starts far above both the image's revision and
 * `*floor`, which then says where; with an etcd that cannot do that, it warns and leaves `*floor` alone. */
int restore_stage(Etcd *etcd, const Image *image, const char *generation, uint64_t *floor, Error *err);
bool restore_is_staged(const Etcd *etcd, const Roster *claim);

/* Under the lock: frees the space of what was staged for any generation but this one, which may be NULL. */
int restore_sweep(const Etcd *etcd, const char *generation, Error *err);

/* EngineOps.stage, for RestoreFrom=. It works in the background. */
int etcd_stage(Engine *engine, Roster *claim, Error *err);

/* Whether the founder must call restore_install() in place of starting an empty cluster. */
bool restore_is_due(const Etcd *etcd, const Roster *claim);
int restore_install(Etcd *etcd, const Roster *claim, Error *err);

/* For a node that joins, or is a member: drops what it had staged in vain. */
void restore_discard(Etcd *etcd);
