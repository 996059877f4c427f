/* The names that SCSI, NVMe and virtio disks give themselves. */
#pragma once

#include "volume/disk/disk.h"

#define MODEL_EBS "Amazon Elastic Block Store"
#define MODEL_INSTANCE_STORE "Amazon EC2 NVMe Instance Storage"
#define MODEL_AZURE_NVME "MSFT NVMe Accelerator v1.0"
#define MODEL_GCE_NVME "nvme_card-pd"

/* Fills in the vendor, model, serial and so on of a whole disk. */
void hardware_read_names(const DiskSource *source, Disk *disk);

int nvme_identify(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]);

/* Lower-case hex digits alone, from "0x5000C5", "naa.5000c5", "eui.0025" or "uuid.1-2"; else NULL. */
char *wwn_normalise(const char *text);

/* The two halves of a DiskIdentity, as far as the disk itself tells them. */
char *hardware_identity(const Disk *disk);
char *hardware_portable_identity(const Disk *disk);
