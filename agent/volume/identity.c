#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "volume/disk/hardware.h"
#include "volume/mount_table.h"
#include "volume/volume.h"

static int nearest_existing(const char *path, char **ret, Error *err) {
    auto_free char *candidate = str_dup(path);

    while (!(*ret = realpath(candidate, NULL))) {
        if (errno != ENOENT || str_eq(candidate, "/") || candidate[0] != '/')
            return error_errno(err, "cannot look at %s", candidate);
        auto_free char *parent = path_parent(candidate);
        str_replace(&candidate, parent);
    }
    return 0;
}

static void name_part(char out[256], const char *of_whole, const Disk *disk) {
    if (of_whole[0] && disk->partition)
        snprintf(out, 256, "%s/part%" PRIu64, of_whole, disk->partition);
    else
        snprintf(out, 256, "%s", of_whole);
}

int volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err) {
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    auto_free char *real = NULL;

    *ret = (DiskIdentity){ 0 };
    int r = nearest_existing(path, &real, err);
    if (r >= 0)
        r = mount_table_read(&table, err);
    if (r < 0)
        return r;

    const Mount *mount = mount_holding(&table, real), *root = mount_at(&table, "/");
    if (!mount || major(mount->device) == 0 || (root && root->device == mount->device))
        return 0;

    r = machine_disks_from_sysfs(&table, &disks, err);
    if (r < 0)
        return r;

    const Disk *disk = disks_find(&disks, mount->device);
    const Disk *whole = disks_whole_of(&disks, disk);
    if (!whole || !disk_is_present(whole))
        return error_set(err, -ENODEV, "the disk that holds %s has gone", path);
    if (whole->holds_root)
        return 0;

    auto_free char *hardware = hardware_identity(whole);
    auto_free char *portable = hardware_portable_identity(whole);
    name_part(ret->hardware, hardware, disk);
    name_part(ret->portable, portable, disk);
    return 0;
}
