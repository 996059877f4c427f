#include "volume/act.h"

#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/log.h"
#include "volume/consumers.h"
#include "volume/directory.h"
#include "volume/fs/format.h"
#include "volume/fs/registry.h"
#include "volume/fs/swap.h"
#include "volume/layout.h"
#include "volume/mount.h"

int volume_format(const VolumeSite *site, Observation *seen, Error *err) {
    const VolumeConfig *volume = site->volume;
    TopDirectory top;

    if (geteuid() != 0)
        return error_permanent(err, -EPERM, "volumes need root");
    int r = top_directory_resolve(volume->owner, volume->mode, &top, err);
    if (r >= 0)
        r = volume->where ? format_disk(filesystem_find(volume->type), seen->disk->node, &top, volume->label,
                                        &volume->mkfs_options, err)
                          : swap_make(seen->disk->node, volume->label, &volume->mkfs_options, err);
    if (r < 0)
        return error_wrap(err, r, "cannot format %s", seen->disk->node);
    log_event(LOG_NOTICE, EVENT_VOLUME_FORMATTED, "volume %s: formatted %s (%s) as %s", volume->name,
              volume->device, seen->disk->node, volume->type);
    return 0;
}

static int mount_for(const VolumeSite *site, MountRequest request, Error *err) {
    auto_free char *description = str_printf("muster volume %s", site->volume->name);
    auto_strlist StrList users = { 0 };

    /* mkfs or fsck may have taken long. */
    auto_free char *user = directory_find_user(request.where);
    if (user)
        return error_set(err, -EAGAIN, "%s, and a mount at %s would hide it", user, request.where);

    consumers_of(site->volume, &users);
    request.description = description;
    request.users = &users;
    int r = mount_make(site->systemd, &request, err);
    return r < 0 ? error_wrap(err, r, "cannot mount %s at %s", request.what, request.where) : 0;
}

int volume_mount(const VolumeSite *site, Observation *seen, bool fresh, Error *err) {
    const VolumeConfig *volume = site->volume;
    const FilesystemOps *ops = filesystem_find(volume->type);
    const char *node = seen->disk->node;
    auto_free char *link = site_file(site, "disk");
    auto_strlist StrList options = { 0 };

    if (geteuid() != 0)
        return error_permanent(err, -EPERM, "cannot mount %s: volumes need root", node);
    if (ops && ops->check && !fresh && !seen->disk->read_only && !strlist_has(&volume->options, "ro")) {
        int r = ops->check(node, err);
        if (r < 0)
            return error_wrap(err, r, "cannot mount %s", node);
    }
    observation_unlock(seen, fresh);
    if (!ops)
        return swap_turn_on(node, &volume->options, err);

    if (ops->mount_option)
        strlist_add(&options, ops->mount_option);
    strlist_extend(&options, &volume->options);
    auto_free char *joined = strlist_join(&options, ",");
    (void) unlink(link);
    return mount_for(
        site,
        (MountRequest){
            .what = node, .where = volume->where, .type = ops->name, .options = joined, .link = link },
        err);
}

/* Like the top directory, and never seen with another owner. */
static int make_subdirectory(const char *top, const char *path, Error *err) {
    auto_free char *draft = path_join(top, ".muster-new");
    auto_free char *parent = path_parent(path);
    struct stat st;

    int r = directory_check_mountable(path, err);
    if (r < 0 || access(path, F_OK) == 0)
        return r;
    r = directory_make(parent, 0755, err);
    if (r < 0)
        return r;
    if (stat(top, &st) < 0 || (mkdir(draft, 0700) < 0 && errno != EEXIST) ||
        lchown(draft, st.st_uid, st.st_gid) < 0 ||
        fchmodat(AT_FDCWD, draft, st.st_mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "cannot create %s", path);
    return file_move(draft, path, err);
}

int volume_bind(const VolumeSite *site, const Observation *seen, Error *err) {
    auto_mount_points MountPoints points = mount_points_of(site->volume);

    FOR_EACH (point, &points) {
        if (mount_at(&seen->mounts, point->path))
            continue;

        auto_free char *source = str_printf("%s%s", site->volume->where, point->root);
        int r = make_subdirectory(site->volume->where, source, err);
        if (r >= 0)
            r = mount_for(
                site,
                (MountRequest){ .what = source, .where = point->path, .type = "none", .options = "bind" },
                err);
        if (r < 0)
            return r;
    }
    return 0;
}

int volume_grow(const VolumeSite *site, const Observation *seen, Error *err) {
    const VolumeConfig *volume = site->volume;
    const Disk *loop = seen->disk->syspath ? NULL : disks_find(&seen->disks, seen->mounted_as);
    auto_fd int loop_fd = loop ? open(loop->node, O_RDWR | O_CLOEXEC) : -1;
    auto_fd int top_fd = open(volume->where, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    struct stat st;

    if (top_fd < 0 || fstat(top_fd, &st) < 0 || (loop && ioctl(loop_fd, LOOP_SET_CAPACITY, 0) < 0))
        return error_errno(err, "cannot grow %s", volume->where);
    if (st.st_dev != seen->mounted_as)
        return error_set(err, -EAGAIN, "cannot grow %s: it has just been unmounted", volume->where);

    int r = filesystem_find(volume->type)->grow(top_fd, seen->disk->size, err);
    if (r < 0)
        return error_wrap(err, r, "cannot grow %s", volume->where);
    log_info("volume %s: grew to %zu MiB", volume->name, (size_t) (seen->disk->size / MIB));
    return 0;
}

int volume_release(const VolumeSite *site, Error *err) {
    auto_mount_points MountPoints points = mount_points_of(site->volume);
    auto_free char *ledger = site_file(site, "stopped");
    auto_observation Observation now = { .site = site };

    int r = site->systemd ? consumers_stop(site->systemd, site->volume, ledger, site->is_gate, err) : 0;
    if (r >= 0)
        r = machine_disks(&now.disks, &now.mounts, err);
    if (r < 0)
        return r;

    /* Whatever still has files open there keeps the dead file system to itself. */
    FOR_EACH (point, &points)
        if (observation_is_dead(&now, point->path) &&
            umount2(point->path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 && errno != EINVAL && errno != ENOENT)
            return error_errno(err, "cannot unmount %s", point->path);
    return 0;
}
