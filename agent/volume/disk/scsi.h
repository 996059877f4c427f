/* SCSI controllers that do not tell the guest when a disk comes, goes or grows. */
#pragma once

#include "volume/disk/disk.h"

/* Asks the disk who it is. True if its LUN is now empty, or holds another disk than the kernel believes. */
bool scsi_is_stale(const Disk *disk);

/* Makes the kernel drop the device, and look at that controller again. */
void scsi_forget(const Disk *disk);

/* Makes the kernel read the disk's size again. */
void scsi_refresh_size(const Disk *disk);

/* Makes the kernel look for new disks on every virtual controller. */
void scsi_scan(void);
