/* Snapshots and restores of this node's etcd. */
#pragma once

#include "engine/backups.h"

extern const BackupOps etcd_backups;
