/* Snapshots of a swarm. Docker has no call for one, so it is a tar file of a manager's log and keys. */
#pragma once

#include "engine/backups.h"

extern const BackupOps swarm_backups;
