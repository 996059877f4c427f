/* How Device= names GCE's disks on the machine. */
#pragma once

#include "cloud/ops.h"
#include "cloud/selector.h"

#define MODEL_GCE_NVME "nvme_card-pd"

extern const DiskSelector gce_disk_selectors[];

/* The device name of a persistent disk; NULL for any other disk. */
char *gce_name_of(const Disk *disk);

DiskNames gce_disk_names(const Disk *disk);
