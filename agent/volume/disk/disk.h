/* The machine's block devices, as the kernel describes them. Nothing here depends on udev's rules. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

enum {
    NVME_PAGE_SIZE = 4096
};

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
    StrList holders; /* device-mapper and RAID devices built on it */

    char *vendor, *model, *serial, *wwn;
    char *scsi_name; /* the vendor-specific designator of page 0x83 */
    char *vmbus;     /* the id of its Hyper-V controller */
    bool is_scsi, serial_is_scsi_name;
    uint64_t lun, nsid;

    /* From NVMe Identify, for the models whose vendors put names there. */
    char *controller_note, *namespace_note;

    char *label; /* only after disks_read_labels() */
} Disk;

typedef struct Disks {
    Disk *items;
    size_t count;
} Disks;

typedef struct DiskSource {
    const char *sysfs;
    /* Reads the Identify page of the controller (nsid 0) or of a namespace. With NULL, disks get no notes. */
    int (*identify)(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]);
} DiskSource;

DiskSource disk_source_of_system(void);

/* Every disk and partition, by name. Reads no disk's contents. */
int disks_list(const DiskSource *source, Disks *disks, Error *err);

/* Sets holds_root on the device, on what it is built from, and on the rest of those disks. */
void disks_mark_root(Disks *disks, dev_t device);

Disk *disks_find(const Disks *disks, dev_t number);
Disk *disks_find_name(const Disks *disks, const char *name);

/* The disk that a partition is on; for any other, or for NULL, the argument. */
const Disk *disks_whole_of(const Disks *disks, const Disk *disk);

/* True while the kernel's device of that number is still this very disk. */
bool disk_is_present(const Disk *disk);

/* An attribute under the disk's sysfs directory, trimmed; NULL if it is missing or empty. */
char *disk_attribute(const Disk *disk, const char *name);

void disk_clear(Disk *disk);
void disks_clear(Disks *disks);
#define auto_disks CLEANUP(disks_clear)
