/* The names that SCSI, NVMe and virtio disks give themselves. */
#pragma once

#include "node/disk.h"

enum {
    NVME_PAGE_SIZE = 4096
};

/* Reads the Identify page of the controller (nsid 0) or of a namespace. */
typedef int (*NvmeIdentify)(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]);
int nvme_identify(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]);

/* Fills in the vendor, model, serial and so on of a whole disk. `identify` may be NULL. */
void hardware_read_names(NvmeIdentify identify, Disk *disk);

/* An attribute under the disk's sysfs directory, trimmed; NULL if it is missing or empty. */
char *disk_attribute(const Disk *disk, const char *name);

/* Lower-case hex digits alone, from "0x5000C5", "naa.5000c5", "eui.0025" or "uuid.1-2"; else NULL. */
char *wwn_normalise(const char *text);

/* The two halves of a DiskIdentity, as far as the disk itself tells them. */
char *hardware_identity(const Disk *disk);
char *hardware_portable_identity(const Disk *disk);
