/* From Device= to disks. */
#pragma once

#include "volume/disk/disk.h"
#include "volume/facts.h"

/* Appends the disks that one item of Device= selects. An image file is described in `image`, which is the
 * caller's to clear; with NULL, an image file is no disk. */
void match_all(const char *device, const Disks *disks, Disk *image, Match *match, DiskRefs *out);

/* The only one, or NULL. */
const Disk *match_device(const char *device, const Disks *disks, Disk *image, Match *match);

/* The device number that a mount of this disk shows: for an image file, its loop device's, or 0. */
dev_t match_mounted_number(const Disk *disk, const Disks *disks);

bool match_same_disk(const Disk *a, const Disk *b);
