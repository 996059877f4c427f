#include "volume/observe.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "cloud/cloud.h"
#include "volume/directory.h"
#include "volume/disk/selector.h"
#include "volume/fs/registry.h"
#include "volume/layout.h"
#include "volume/match.h"
#include "volume/probe.h"

#define OPEN_DISK (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

bool observation_is_dead(const Observation *seen, const char *path) {
    const Mount *mount = mount_at(&seen->mounts, path);

    return mount && major(mount->device) != 0 && !disks_find(&seen->disks, mount->device);
}

static PointState point_state(const Observation *seen, const MountPoint *point, dev_t device) {
    const Mount *mount = mount_at(&seen->mounts, point->path);

    if (!mount)
        return POINT_EMPTY;
    if (observation_is_dead(seen, point->path))
        return POINT_DEAD;
    return device && mount->device == device && str_eq(mount->root, point->root) ? POINT_MOUNTED
                                                                                 : POINT_FOREIGN;
}

/* Of several matches, the one that is mounted: attaching a snapshot must not put a volume out of service. */
static const Disk *mounted_match(const VolumeConfig *volume, const Observation *seen) {
    const Mount *mount = mount_at(&seen->mounts, volume->where);
    const Disk *disk = mount ? disks_find(&seen->disks, mount->device) : NULL;

    return disk && selector_matches(volume->device, disk) ? disk : NULL;
}

static void observe_neighbours(const Config *config, const VolumeConfig *volume, Observation *seen) {
    FOR_EACH (other, &config->volumes) {
        CLEANUP(disk_clear) Disk image = { 0 };
        VolumeFacts unused = { 0 };

        if (other == volume)
            continue;
        const Disk *disk = match_device(other->device, &seen->disks, &image, &unused);
        if (disk && seen->disk && match_same_disk(disk, seen->disk))
            STR_COPY(seen->facts.rival, other->name);
        if (!volume_is_inside(volume, other))
            continue;
        disk = disk ?: mounted_match(other, seen);

        auto_mount_points MountPoints points = mount_points_of(other);
        FOR_EACH (point, &points)
            if (!disk || point_state(seen, point, match_mounted_number(disk, &seen->disks)) != POINT_MOUNTED)
                STR_COPY(seen->facts.outer, other->name);
    }
}

static void observe_empty_point(const char *path, Observation *seen) {
    VolumeFacts *facts = &seen->facts;
    Error err;

    if (directory_check_mountable(path, &err) < 0) {
        str_copy(err.permanent ? facts->obstacle : facts->hindrance, sizeof(Phrase), err.text);
        return;
    }
    FOR_EACH (mount, &seen->mounts)
        if (path_within(mount->target, path))
            STR_FORMAT(facts->obstacle, "a mount at %s would hide the one at %s; unmount that first", path,
                       mount->target);
    if (seen->disk && !seen->disk->syspath && path_within(seen->disk->node, path))
        STR_FORMAT(facts->obstacle, "a mount at %s would hide its own image file", path);

    auto_free char *user = seen->disk ? directory_find_user(path) : NULL;
    if (user)
        STR_FORMAT(facts->hindrance, "%s, and a mount at %s would hide it", user, path);
}

static void observe_points(const VolumeConfig *volume, Observation *seen) {
    auto_mount_points MountPoints points = mount_points_of(volume);
    VolumeFacts *facts = &seen->facts;

    FOR_EACH (point, &points) {
        const Mount *mount = mount_at(&seen->mounts, point->path);
        PointState state = point_state(seen, point, seen->mounted_as);
        bool is_bind = point != points.items;

        if (!is_bind || state == POINT_DEAD)
            facts->where = state;
        if (!is_bind && mount) {
            STR_COPY(facts->mounted_source, mount->source);
            STR_COPY(facts->mounted_type, mount->type);
        }
        if (is_bind && mount && state == POINT_FOREIGN && seen->disk)
            STR_FORMAT(facts->obstacle, "%s is already mounted at %s, and is not %s%s; unmount it",
                       mount->source, point->path, volume->where, point->root);
        if (is_bind && state == POINT_EMPTY && !facts->unbound[0])
            STR_COPY(facts->unbound, point->path);
        if (state == POINT_EMPTY)
            observe_empty_point(point->path, seen);
    }
}

static bool lock_disk(Observation *seen) {
    const Disk *whole = disks_whole_of(&seen->disks, seen->disk);

    seen->lock_fd = whole ? open(whole->node, OPEN_DISK) : -1;
    if (seen->lock_fd >= 0 && !disk_lock(seen->lock_fd))
        close_fd(&seen->lock_fd);
    return seen->lock_fd >= 0;
}

static void observe_users(Observation *seen, ObservePurpose purpose) {
    VolumeFacts *facts = &seen->facts;

    FOR_EACH (mount, &seen->mounts)
        if (seen->mounted_as && mount->device == seen->mounted_as && !facts->user[0])
            STR_FORMAT(facts->user, "mounted at %s", mount->target);
    if (facts->user[0])
        return;
    if (!seen->disk->syspath && seen->mounted_as)
        STR_COPY(facts->user, "attached to a loop device");

    /* Even a moment's exclusive use could make another's mount or mkfs fail, so a plan does without. */
    if (purpose == OBSERVE_TO_TELL)
        return;
    if (!lock_disk(seen)) {
        STR_COPY(facts->user, "locked by another program");
        return;
    }
    auto_fd int exclusive = seen->disk->syspath ? open(seen->disk->node, OPEN_DISK | O_EXCL) : -1;
    if (seen->disk->syspath && exclusive < 0)
        STR_COPY(facts->user, errno == EBUSY ? "in use" : "not answering");
}

static void observe_size(const VolumeConfig *volume, Observation *seen) {
    const Mount *mount = mount_at(&seen->mounts, volume->where);
    const Disk *device = disks_find(&seen->disks, seen->mounted_as);
    Error ignored;

    if (!volume->grow || !mount || !device || mount->read_only || !str_eq(mount->type, volume->type))
        return;

    auto_fd int device_fd = open(device->node, OPEN_DISK);
    auto_fd int top_fd = open(volume->where, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (filesystem_find(volume->type)->measure(device_fd, top_fd, &seen->facts.filesystem_size, &ignored) < 0)
        seen->facts.filesystem_size = 0;
}

/* Noise is blank only on a kind of disk that arrives so. */
static void judge_noise(const Config *config, const Disk *disk, Content *content) {
    const CloudOps *here = cloud_select(config);
    Error err = { .text = "" };
    int r = 0;

    for (const CloudOps *const *cloud = platforms; r == 0 && disk && *cloud; cloud++)
        if ((*cloud)->arrives_as_noise)
            r = (*cloud)->arrives_as_noise(*cloud == here ? config : NULL, disk, &err);
    if (r > 0)
        content->kind = CONTENT_BLANK;
    if (r < 0 && !err.permanent)
        content->kind = CONTENT_UNREADABLE;
    if (r < 0)
        STR_FORMAT(content->description, "noise throughout, and %s", err.text);
}

static void observe_disk(const Config *config, const VolumeConfig *volume, ObservePurpose purpose,
                         Observation *seen) {
    VolumeFacts *facts = &seen->facts;
    const Disk *disk = seen->disk;
    Error err;

    facts->disk_size = disk->size;
    facts->holds_root = disk->holds_root;
    facts->read_only = disk->read_only;
    facts->has_partitions = disk->has_partitions;
    if (disk->holders.count > 0)
        STR_FORMAT(facts->built_into, "/dev/%s", disk->holders.items[0]);
    if (facts->where == POINT_MOUNTED)
        observe_size(volume, seen);
    if (facts->where != POINT_EMPTY || disk->holds_root)
        return;

    seen->disk_fd = disk_open(disk, O_RDONLY, &err);
    if (seen->disk_fd < 0) {
        STR_COPY(facts->content.description, err.text);
        return;
    }
    observe_users(seen, purpose);

    /* What a busy disk holds may be half written, but what something is built on is worth naming. */
    if (!facts->user[0] || facts->built_into[0] || facts->has_partitions)
        probe_content(seen->disk_fd, &facts->content);
    if (facts->content.kind == CONTENT_NOISE && str_eq(volume->format, "if-blank"))
        judge_noise(config, disks_whole_of(&seen->disks, disk), &facts->content);
}

int volume_observe(const Config *config, const VolumeConfig *volume, ObservePurpose purpose,
                   Observation *seen, Error *err) {
    bool needs_labels = false;

    int r = machine_disks(&seen->disks, &seen->mounts, err);
    if (r < 0 && !(r == -ENOENT && selector_is_path(volume->device))) /* a container may have no /sys */
        return r;
    FOR_EACH (other, &config->volumes)
        needs_labels = needs_labels || selector_is_label(other->device);
    if (needs_labels)
        disks_read_labels(&seen->disks);

    seen->disk = match_device(volume->device, &seen->disks, &seen->image, &seen->facts);
    if (!seen->disk && (seen->disk = mounted_match(volume, seen))) {
        seen->facts.matches = 1;
        STR_COPY(seen->facts.disk, seen->disk->node);
    }
    seen->mounted_as = seen->disk ? match_mounted_number(seen->disk, &seen->disks) : 0;
    if (seen->disk)
        observe_neighbours(config, volume, seen);
    observe_points(volume, seen);
    if (seen->disk)
        observe_disk(config, volume, purpose, seen);
    return 0;
}

void observation_clear(Observation *seen) {
    close_fd(&seen->lock_fd);
    close_fd(&seen->disk_fd);
    disks_clear(&seen->disks);
    mount_table_clear(&seen->mounts);
    disk_clear(&seen->image);
}
