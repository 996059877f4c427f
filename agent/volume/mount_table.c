#include "volume/mount_table.h"

#include <libmount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/memory.h"

/* btrfs reports a made-up device number. */
static dev_t device_of(struct libmnt_fs *entry) {
    const char *source = mnt_fs_get_srcpath(entry);
    dev_t device = mnt_fs_get_devno(entry);
    struct stat st;

    if (major(device) == 0 && source && str_after(source, "/dev/") && stat(source, &st) == 0 &&
        S_ISBLK(st.st_mode))
        return st.st_rdev;
    return device;
}

int mount_table_read(MountTable *table, Error *err) {
    struct libmnt_iter *walk = must(mnt_new_iter(MNT_ITER_FORWARD));
    struct libmnt_fs *entry = NULL;

    table->entries = must(mnt_new_table());
    int r = mnt_table_parse_file(table->entries, "/proc/self/mountinfo");
    while (r >= 0 && mnt_table_next_fs(table->entries, walk, &entry) == 0)
        *APPEND(table) = (Mount){
            .device = device_of(entry),
            .target = mnt_fs_get_target(entry) ?: "",
            .source = mnt_fs_get_source(entry) ?: "none",
            .type = mnt_fs_get_fstype(entry) ?: "",
            .root = mnt_fs_get_root(entry) ?: "/",
            .read_only = mnt_fs_get_option(entry, "ro", NULL, NULL) == 0,
        };
    mnt_free_iter(walk);
    return r < 0 ? error_code(err, r, "cannot read /proc/self/mountinfo") : 0;
}

void mount_table_clear(MountTable *table) {
    mnt_unref_table(table->entries);
    free(table->items);
    *table = (MountTable){ 0 };
}

const Mount *mount_at(const MountTable *table, const char *path) {
    struct libmnt_fs *entry = path ? mnt_table_find_target(table->entries, path, MNT_ITER_BACKWARD) : NULL;

    return entry ? &table->items[mnt_table_find_fs(table->entries, entry) - 1] : NULL;
}

/* mnt_table_find_mountpoint() finds nothing on a file system that has shut down. */
const Mount *mount_holding(const MountTable *table, const char *path) {
    const Mount *found = NULL;

    FOR_EACH (mount, table)
        if (path_within(path, mount->target) && (!found || strlen(mount->target) >= strlen(found->target)))
            found = mount;
    return found;
}

static int list_disks(const DiskSource *source, const MountTable *table, Disks *disks, Error *err) {
    static const char *const system_paths[] = { "/", "/usr", "/boot", "/sysroot" };

    int r = disks_list(source, disks, err);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(system_paths); i++) {
        const Mount *mount = mount_at(table, system_paths[i]);
        if (mount)
            disks_mark_root(disks, mount->device);
    }
    return r;
}

/* Mounts first: a disk that is mounted and then not listed has truly gone, and is not merely new. */
int machine_disks(Disks *disks, MountTable *table, Error *err) {
    DiskSource source = disk_source_of_system();

    int r = mount_table_read(table, err);
    return r < 0 ? r : list_disks(&source, table, disks, err);
}

int machine_disks_from_sysfs(const MountTable *table, Disks *disks, Error *err) {
    DiskSource source = disk_source_of_system();

    source.identify = NULL;
    return list_disks(&source, table, disks, err);
}
