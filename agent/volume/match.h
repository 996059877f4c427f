/* From Device= to disks. */
#pragma once

#include "volume/decide.h"
#include "volume/disk/disk.h"

/* The one disk that `device` selects, lent, or NULL. An image file is described in `image`, which is the
 * caller's to clear. Sets the facts' matches, disk, absence and not_a_disk. */
const Disk *match_device(const char *device, const Disks *disks, Disk *image, VolumeFacts *facts);

/* The device number that a mount of this disk shows: for an image file, its loop device's, or 0. */
dev_t match_mounted_number(const Disk *disk, const Disks *disks);

bool match_same_disk(const Disk *a, const Disk *b);
