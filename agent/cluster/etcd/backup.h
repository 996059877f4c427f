/* Taking a snapshot of this node's etcd. */
#pragma once

#include "cluster/etcd/image.h"
#include "cluster/snapshots.h"

/* Offline. */
int etcd_check_backup_config(const Config *config, Error *err);

/* Only from a member that a quorum has just confirmed, so that a stale copy never displaces a good one. */
int etcd_take_snapshot(Etcd *etcd, Image *image, Snapshot *ret, Error *err);

/* Takes one, saves it, and only then prunes. `ret` is filled once it is saved, even if pruning fails. */
int etcd_back_up(Etcd *etcd, Store *store, Snapshot *ret, Error *err);
