#include "volume/observation.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/memory.h"
#include "cloud/cloud.h"
#include "volume/disk/selector.h"
#include "volume/fs/ntfs.h"
#include "volume/fs/swap.h"
#include "volume/match.h"
#include "volume/probe.h"

char *site_file(const VolumeSite *site, const char *kind) {
    return str_printf("%s/%s.%s", site->directory, site->volume->name, kind);
}

int observation_open(Observation *seen, const Disk *disk, Error *err) {
    FOR_EACH (open, &seen->open)
        if (open->disk == disk)
            return open->fd;

    int fd = disk_open(disk, O_RDONLY, err);
    if (fd >= 0)
        *APPEND(&seen->open) = (OpenDisk){ disk, fd };
    return fd;
}

static bool lock_whole_disk(Observation *seen, const Disk *disk) {
    const Disk *whole = disks_whole_of(&seen->disks, disk);

    if (whole && observation_open(seen, whole, &(Error){ 0 }) >= 0)
        FOR_EACH (open, &seen->open)
            if (open->disk == whole)
                return open->locked = disk_lock(open->fd);
    return false;
}

static bool selects(const VolumeConfig *volume, const Disks *disks, const Disk *disk) {
    auto_strlist StrList devices = volume_devices(volume);
    bool found = false;

    FOR_EACH (device, &devices) {
        CLEANUP(disk_clear) Disk image = { 0 };
        auto_disk_refs DiskRefs matches = { 0 };
        match_all(*device, disks, &image, &(Match){ 0 }, &matches);
        FOR_EACH (match, &matches)
            found = found || ((volume->raid || matches.count == 1) && match_same_disk(*match, disk));
    }
    return found;
}

void observe_device(const Observation *seen, const Disk *disk, DeviceFacts *facts) {
    auto_strlist StrList partitions = { 0 };

    STR_COPY(facts->node, disk->node);
    facts->size = disk->size;
    facts->holds_root = disk->holds_root;
    facts->read_only = disk->read_only;
    if (disk->holders.count > 0)
        STR_FORMAT(facts->built_into, "/dev/%s", disk->holders.items[0]);
    FOR_EACH (other, &seen->disks)
        if (disk->name && str_eq(other->whole, disk->name))
            strlist_add(&partitions, other->node);
    auto_free char *names = strlist_join(&partitions, ", ");
    STR_COPY(facts->partitions, names);
    FOR_EACH (other, &seen->site->config->volumes)
        if (other != seen->site->volume && selects(other, &seen->disks, disk))
            STR_COPY(facts->rival, other->name);
}

static void observe_users(Observation *seen, const Disk *disk, DeviceFacts *facts) {
    dev_t mounted_as = match_mounted_number(disk, &seen->disks);

    FOR_EACH (mount, &seen->mounts)
        if (mounted_as && mount->device == mounted_as && !facts->user[0])
            STR_FORMAT(facts->user, "mounted at %s", mount->target);
    if (facts->user[0])
        return;
    if (!disk->syspath && mounted_as)
        STR_COPY(facts->user, "attached to a loop device");
    else if (swap_is_on(disk->number))
        STR_COPY(facts->user, "in use as swap");

    /* Even a moment's exclusive use could make another's mount or mkfs fail, so a plan does without. */
    if (!seen->to_act)
        return;
    if (!lock_whole_disk(seen, disk)) {
        STR_COPY(facts->user, "locked by another program");
        return;
    }
    if (!disk->syspath || disk->holders.count > 0 || facts->user[0])
        return;
    auto_fd int exclusive = disk_open(disk, O_RDONLY | O_EXCL, &(Error){ 0 });
    if (exclusive < 0)
        STR_COPY(facts->user, exclusive == -EBUSY ? "in use" : "not answering");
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

int observe_content(Observation *seen, const Disk *disk, DeviceFacts *facts) {
    Content *content = &facts->content;
    Error err;

    if (disk->holds_root)
        return -EPERM;
    int fd = observation_open(seen, disk, &err);
    if (fd < 0) {
        STR_COPY(content->description, err.text);
        return fd;
    }
    observe_users(seen, disk, facts);

    /* What a busy disk holds may be half written, but a table of partitions is worth naming. */
    if (!facts->user[0] || facts->partitions[0])
        probe_content(fd, content);
    if (content->kind == CONTENT_NOISE && str_eq(seen->site->volume->format, "if-blank"))
        judge_noise(seen->site->config, disks_whole_of(&seen->disks, disk), content);
    if (content->only_partition && selector_expects_ntfs(disk) &&
        ntfs_is_empty(fd, content->only_partition)) {
        *content = (Content){ CONTENT_UNFINISHED, .description = "the empty NTFS that it came with" };
        facts->partitions[0] = '\0';
    }
    return fd;
}

void observation_unlock(Observation *seen, bool changed) {
    FOR_EACH (open, &seen->open) {
        if (open->locked)
            (void) flock(open->fd, LOCK_UN);

        /* udev watches for a writable descriptor that closes. */
        UNUSED auto_fd int nudge =
            open->locked && changed ? disk_open(open->disk, O_WRONLY, &(Error){ 0 }) : -1;
        open->locked = false;
    }
}

void observation_clear(Observation *seen) {
    FOR_EACH (open, &seen->open)
        close_fd(&open->fd);
    free(seen->open.items);
    free(seen->raid.items);
    disk_refs_clear(&seen->base);
    disks_clear(&seen->disks);
    mount_table_clear(&seen->mounts);
    disk_clear(&seen->image);
}
