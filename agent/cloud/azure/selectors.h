/* How Device= names Azure's disks on the machine. */
#pragma once

#include "cloud/ops.h"
#include "cloud/selector.h"

#define MODEL_AZURE_NVME "MSFT NVMe Accelerator v1.0"

extern const DiskSelector azure_disk_selectors[];

/* The LUN of a data disk; NULL for any other disk. */
char *azure_lun_of(const Disk *disk);

DiskNames azure_disk_names(const Disk *disk);
