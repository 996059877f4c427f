#include <inttypes.h>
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

int volume_identity_of_path(const char *path, char **ret, Error *err) {
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    auto_free char *real = NULL;

    int r = nearest_existing(path, &real, err);
    if (r >= 0)
        r = mount_table_read(&table, err);
    if (r < 0)
        return r;

    const Mount *mount = mount_holding(&table, real), *root = mount_at(&table, "/");
    if (!mount || major(mount->device) == 0 || (root && root->device == mount->device)) {
        *ret = str_dup("");
        return 0;
    }

    r = machine_disks_from_sysfs(&table, &disks, err);
    if (r < 0)
        return r;

    const Disk *disk = disks_find(&disks, mount->device);
    const Disk *whole = disks_whole_of(&disks, disk);
    auto_free char *name = !whole || whole->holds_root ? str_dup("") : hardware_identity(whole);
    if (!whole || !disk_is_present(whole))
        return error_set(err, -ENODEV, "the disk that holds %s has gone", path);
    *ret = name[0] && disk->partition ? str_printf("%s/part%" PRIu64, name, disk->partition) : TAKE(name);
    return 0;
}
