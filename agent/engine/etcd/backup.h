/* Snapshots and restores of this node's etcd. */
#pragma once

#include "engine/backups.h"

extern const BackupOps etcd_backups;

/* Offline. */
int etcd_check_backup_config(const Config *config, Error *err);
