/* The machine's block devices, as the kernel describes them. Nothing here depends on udev's rules. */
#pragma once

#include "base/error.h"
#include "volume/disk/hardware.h"

typedef struct Disks {
    Disk *items;
    size_t count;
} Disks;

/* Some of them, lent. */
DEFINE_LIST(DiskRefs, const Disk *, disk_refs_clear);
#define auto_disk_refs CLEANUP(disk_refs_clear)

static inline bool disk_refs_has(const DiskRefs *refs, const Disk *disk) {
    FOR_EACH (ref, refs)
        if (*ref == disk)
            return true;
    return false;
}

typedef struct DiskSource {
    const char *sysfs;
    NvmeIdentify identify; /* with NULL, disks get no notes */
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

/* An attribute under the disk's sysfs directory; 0 if it is missing or no number. */
uint64_t disk_number(const Disk *disk, const char *name);

/* True while the kernel's device of that number is still this very disk. */
bool disk_is_present(const Disk *disk);

/* Gives a descriptor of this very disk. While that is open, the kernel cannot give the node to another. */
int disk_open(const Disk *disk, int flags, Error *err);

/* Takes the lock that keeps udev and other careful programs off a whole disk; false after a short wait. */
bool disk_lock(int fd);

void disk_clear(Disk *disk);
void disks_clear(Disks *disks);
#define auto_disks CLEANUP(disks_clear)
