/* What EC2 knows of one of this machine's disks. These are CloudOps. */
#pragma once

#include "config/config.h"
#include "node/disk.h"

int aws_arrives_as_noise(const Config *config, const Disk *disk, Error *err);
int aws_disk_id(const Config *config, const Disk *disk, char **ret, Error *err);
