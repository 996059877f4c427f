/* Which managed disk one of this machine's disks is. This is a CloudOps call. */
#pragma once

#include "config/config.h"
#include "node/disk.h"

int azure_disk_id(const Config *config, const Disk *disk, char **ret, Error *err);
