/* A block device, as the kernel describes it. volume/disk/ fills it in, and each cloud reads its names there.
 */
#pragma once

#include <sys/types.h>

#include "base/strings.h"

/* Texts are NULL when the disk has no such thing. A partition has no hardware names of its own. */
typedef struct Disk {
    char *name;    /* "nvme1n1" */
    char *node;    /* "/dev/nvme1n1", or the path of an image file */
    char *syspath; /* NULL for an image file */
    char *whole;   /* for a partition, the name of its disk */
    dev_t number;
    uint64_t size, sequence; /* the kernel never gives two disks of a boot one sequence number */
    uint64_t partition;      /* 0 for a whole disk */
    bool read_only, has_partitions;
    bool holds_root; /* it is, or shares a disk with, the root file system */
    StrList parts;   /* the devices that it is built on, even those that have gone */
    StrList holders; /* device-mapper and RAID devices built on it */

    char *vendor, *model, *serial, *wwn;
    char *scsi_name; /* the vendor-specific designator of page 0x83 */
    char *vmbus;     /* the id of its Hyper-V controller */
    bool is_scsi, serial_is_scsi_name;
    uint64_t lun, nsid;

    /* From NVMe Identify, for the models that a DiskSelector names: the text in each page's vendor area. */
    uint16_t pci_vendor;
    char *controller_note, *namespace_note;

    char *label; /* only after disks_read_labels() */
} Disk;
