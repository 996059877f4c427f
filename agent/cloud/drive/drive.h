/* The small drive on which a hypervisor hands over metadata. It is read, not mounted, so this needs no
 * capability and no kernel module, and cannot get in the way of cloud-init's own mount. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

/* Appends a file, such as "openstack/latest/user_data", from the ISO 9660 or vfat file system that has this
 * label in either case. Drive= in [Endpoints] names a device or an image in place of asking udev.
 *   -ENODEV  there is no such drive, and udev has had time to find one
 *   -ENOENT  the drive has no such file
 * Damage, two such drives and a file beyond `limit` are permanent errors. After an error, `out` may hold a
 * part. */
int drive_read_file(const Config *config, const char *label, const char *path, size_t limit, Buffer *out,
                    Error *err);
