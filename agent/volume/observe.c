#include "volume/observe.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/memory.h"
#include "volume/directory.h"
#include "volume/disk/selector.h"
#include "volume/fs/registry.h"
#include "volume/fs/swap.h"
#include "volume/layer/key.h"
#include "volume/layer/luks.h"
#include "volume/layer/raid.h"
#include "volume/layer/stack.h"
#include "volume/layout.h"
#include "volume/match.h"
#include "volume/probe.h"
#include "volume/volume.h"

bool observation_is_dead(const Observation *seen, const char *path) {
    const Mount *mount = mount_at(&seen->mounts, path);
    const Disk *disk = mount ? disks_find(&seen->disks, mount->device) : NULL;

    return mount && major(mount->device) != 0 && (!disk || stack_is_broken(&seen->disks, disk));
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

/* The disk that the volume is mounted from, or the first of them, if Device= selects it. */
static const Disk *mounted_match(const VolumeConfig *volume, const Observation *seen, dev_t *ret_mounted) {
    const Mount *mount = mount_at(&seen->mounts, volume->where);
    const Disk *top = mount ? disks_find(&seen->disks, mount->device) : NULL;
    auto_strlist StrList devices = volume_devices(volume);
    auto_disk_refs DiskRefs base = { 0 };

    if (!top)
        return NULL;
    if (volume->raid || volume->encrypt)
        stack_base(&seen->disks, top, &base);
    *APPEND(&base) = top;
    FOR_EACH (device, &devices) {
        auto_disk_refs DiskRefs matches = { 0 };
        match_all(*device, &seen->disks, NULL, &(Match){ 0 }, &matches);
        FOR_EACH (disk, &matches)
            if (disk_refs_has(&base, *disk)) {
                *ret_mounted = top->number;
                return *disk;
            }
    }
    return NULL;
}

static void observe_outer_volumes(const VolumeConfig *volume, Observation *seen) {
    FOR_EACH (other, &seen->site->config->volumes) {
        auto_mount_points MountPoints points = mount_points_of(other);
        CLEANUP(disk_clear) Disk image = { 0 };
        dev_t mounted = 0;

        if (!volume_is_inside(volume, other))
            continue;
        if (!mounted_match(other, seen, &mounted) &&
            match_device(other->device, &seen->disks, &image, &(Match){ 0 }) == &image)
            mounted = match_mounted_number(&image, &seen->disks);
        FOR_EACH (point, &points)
            if (point_state(seen, point, mounted) != POINT_MOUNTED)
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

static void observe_size(const VolumeConfig *volume, Observation *seen) {
    const Mount *mount = mount_at(&seen->mounts, volume->where);
    const Disk *device = disks_find(&seen->disks, seen->mounted_as);
    Error ignored;

    if (!volume->grow || !volume->where || !mount || !device || mount->read_only ||
        !str_eq(mount->type, volume->type))
        return;

    auto_fd int device_fd = disk_open(device, O_RDONLY, &ignored);
    auto_fd int top_fd = open(volume->where, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (filesystem_find(volume->type)->measure(device_fd, top_fd, &seen->facts.filesystem_size, &ignored) < 0)
        seen->facts.filesystem_size = 0;
}

/* Of several matches, the one that is mounted: attaching a snapshot must not put a volume out of service. */
static const Disk *find_only_disk(const VolumeConfig *volume, Observation *seen) {
    Match *match = &seen->facts.match;
    const Disk *disk = match_device(volume->device, &seen->disks, &seen->image, match)
                           ?: mounted_match(volume, seen, &(dev_t){ 0 });

    if (!disk)
        return NULL;
    match->count = 1;
    STR_COPY(match->nodes, disk->node);
    if (!disk->syspath && (volume->encrypt || !volume->where)) {
        STR_FORMAT(seen->facts.obstacle, "%s is an image file, and %s needs a block device", disk->node,
                   volume->encrypt ? "Encrypt=" : "swap");
        return NULL;
    }
    return *APPEND(&seen->base) = disk;
}

/* Gives the topmost device, once every layer is up. */
static const Disk *observe_layers(const VolumeConfig *volume, Observation *seen) {
    VolumeFacts *facts = &seen->facts;
    auto_free char *key = NULL;
    Error err;

    if (volume_check_programs(volume, &err) < 0)
        STR_COPY(facts->obstacle, err.text);
    if (volume->encrypt && encryption_key_find(volume, &key, &(size_t){ 0 }, &err) < 0) {
        STR_COPY(seen->luks.key_absence, err.text);
        STR_COPY(seen->raid.hindrance, err.text);
    }

    if (volume->raid)
        raid_observe(seen);
    const Disk *top = volume->raid ? seen->array : find_only_disk(volume, seen);
    if (volume->encrypt) {
        seen->encrypted = top;
        luks_observe(seen);
        top = seen->opened;
    }
    facts->layer = seen->luks_decision.action != VOLUME_NONE ? seen->luks_decision : seen->raid_decision;

    if (seen->array)
        facts->care = raid_decide_care(volume, &seen->raid);
    if (facts->care.action != ARRAY_GROW)
        STR_COPY(seen->degraded, facts->care.reason);
    if (seen->opened && facts->care.action == VOLUME_NONE)
        facts->care = luks_decide_care(volume, &seen->luks);
    return top;
}

int volume_observe(Observation *seen, Error *err) {
    const VolumeConfig *volume = seen->site->volume;
    auto_strlist StrList devices = config_devices(seen->site->config);
    VolumeFacts *facts = &seen->facts;
    bool needs_labels = false;

    int r = machine_disks(&seen->disks, &seen->mounts, err);
    if (r < 0 && !(r == -ENOENT && selector_is_path(volume->device))) /* a container may have no /sys */
        return r;
    FOR_EACH (device, &devices)
        needs_labels = needs_labels || selector_is_label(*device);
    if (needs_labels)
        disks_read_labels(&seen->disks);

    seen->disk = observe_layers(volume, seen);
    seen->mounted_as = seen->disk ? match_mounted_number(seen->disk, &seen->disks) : 0;
    observe_points(volume, seen);
    if (!seen->disk)
        return 0;
    if (!volume->where && swap_is_on(seen->mounted_as)) {
        facts->where = POINT_MOUNTED;
        STR_COPY(facts->mounted_type, volume->type);
    }

    observe_outer_volumes(volume, seen);
    observe_device(seen, seen->disk, &facts->device);
    if (facts->where == POINT_MOUNTED)
        observe_size(volume, seen);
    if (facts->where == POINT_EMPTY)
        (void) observe_content(seen, seen->disk, &facts->device);
    return 0;
}
