#include "volume/decide.h"

/* A gap below this is what mkfs leaves over, not a disk that has grown. */
#define GROWTH_WORTHWHILE (16 * MIB)

PRINTF_LIKE(2) static VolumeDecision decision(VolumeAction action, const char *format, ...) {
    VolumeDecision result = { .action = action };
    va_list args;

    va_start(args, format);
    str_vformat(result.reason, sizeof(result.reason), format, args);
    va_end(args);
    return result;
}

static VolumeDecision decide_mounted(const VolumeConfig *volume, const VolumeFacts *facts, const char *disk) {
    if (!str_eq(facts->mounted_type, volume->type))
        return decision(VOLUME_REFUSE, "%s is mounted at %s as %s, but Type= is %s", disk, volume->where,
                        facts->mounted_type, volume->type);
    if (facts->unbound[0] && facts->hindrance[0])
        return decision(VOLUME_WAIT, "waiting to mount %s: %s", disk, facts->hindrance);
    if (facts->unbound[0] && facts->outer[0])
        return decision(VOLUME_WAIT, "waiting for volume %s, which %s lies inside", facts->outer,
                        facts->unbound);
    if (facts->unbound[0])
        return decision(VOLUME_BIND, "%s is mounted at %s, but not yet at %s", disk, volume->where,
                        facts->unbound);
    if (volume->grow && facts->filesystem_size > 0 &&
        facts->disk_size >= facts->filesystem_size + GROWTH_WORTHWHILE)
        return decision(VOLUME_GROW, "%s is %zu MiB larger than its file system", disk,
                        (size_t) ((facts->disk_size - facts->filesystem_size) / MIB));
    return decision(VOLUME_NONE, "%s is mounted at %s", disk, volume->where);
}

static VolumeDecision decide_unformatted(const VolumeConfig *volume, const VolumeFacts *facts,
                                         const char *disk) {
    auto_free char *state = facts->content.kind == CONTENT_BLANK
                                ? str_dup("is blank")
                                : str_printf("holds %s", facts->content.description);

    if (str_eq(volume->format, "never"))
        return decision(VOLUME_REFUSE, "%s %s, and Format=never", disk, state);
    if (facts->read_only || strlist_has(&volume->options, "ro"))
        return decision(VOLUME_REFUSE, "%s %s, and is read-only", disk, state);
    return decision(VOLUME_FORMAT, "%s %s", disk, state);
}

static VolumeDecision decide_unmounted(const VolumeConfig *volume, const VolumeFacts *facts,
                                       const char *disk) {
    const Content *content = &facts->content;
    bool wanted = content->kind == CONTENT_FILESYSTEM && str_eq(content->type, volume->type);
    bool unknown = content->kind == CONTENT_NOISE || content->kind == CONTENT_UNRECOGNISED;

    if (content->kind == CONTENT_FILESYSTEM && !wanted)
        return decision(VOLUME_REFUSE, "%s holds %s, but Type= is %s; it is left untouched", disk,
                        content->description, volume->type);
    if (content->kind == CONTENT_OTHER || (unknown && !str_eq(volume->format, "if-unrecognised")))
        return decision(VOLUME_REFUSE,
                        "%s holds %s; it is left untouched: name another device, or make this one blank with "
                        "`muster wipe %s`",
                        disk, content->description, facts->disk);
    if (facts->has_partitions)
        return decision(VOLUME_REFUSE, "%s has partitions; it is left untouched: name one of them", disk);
    if (facts->built_into[0])
        return decision(VOLUME_REFUSE, "%s is part of %s; it is left untouched: name that device", disk,
                        facts->built_into);
    if (facts->user[0])
        return decision(VOLUME_WAIT, "waiting for %s, which is %s", disk, facts->user);
    if (content->kind == CONTENT_UNREADABLE)
        return decision(VOLUME_WAIT, "waiting for %s to be readable: %s", disk, content->description);
    if (facts->hindrance[0])
        return decision(VOLUME_WAIT, "waiting to mount %s: %s", disk, facts->hindrance);
    if (!wanted)
        return decide_unformatted(volume, facts, disk);
    if (facts->outer[0])
        return decision(VOLUME_WAIT, "waiting for volume %s, which is to be mounted first", facts->outer);
    return decision(VOLUME_MOUNT, "%s holds %s", disk, content->description);
}

VolumeDecision volume_decide(const VolumeConfig *volume, const VolumeFacts *facts) {
    auto_free char *disk = str_eq(volume->device, facts->disk)
                               ? str_dup(facts->disk)
                               : str_printf("%s (%s)", volume->device, facts->disk);

    if (facts->where == POINT_DEAD)
        return decision(VOLUME_RELEASE, "the disk that was mounted at %s has been removed", volume->where);
    if (facts->where == POINT_EMPTY && facts->was_in_service)
        return decision(VOLUME_RELEASE, "%s is no longer mounted at %s", volume->device, volume->where);
    if (facts->matches > 1)
        return decision(VOLUME_REFUSE, "%s matches %zu disks (%s); `muster disks` shows how to name just one",
                        volume->device, facts->matches, facts->disk);
    if (facts->not_a_disk)
        return decision(VOLUME_REFUSE, "%s is neither a block device nor an image file", volume->device);
    if (facts->holds_root)
        return decision(VOLUME_REFUSE, "%s is the disk that holds the root file system", disk);
    if (facts->rival[0])
        return decision(VOLUME_REFUSE, "%s is the same disk as volume %s names", disk, facts->rival);
    if (facts->obstacle[0])
        return decision(VOLUME_REFUSE, "%s", facts->obstacle);
    if (facts->matches == 0)
        return decision(VOLUME_WAIT, "waiting for disk %s%s%s", volume->device, facts->absence[0] ? ": " : "",
                        facts->absence);
    if (facts->where == POINT_FOREIGN)
        return decision(VOLUME_REFUSE, "%s is already mounted at %s, and is not %s; unmount it",
                        facts->mounted_source, volume->where, disk);
    return facts->where == POINT_MOUNTED ? decide_mounted(volume, facts, disk)
                                         : decide_unmounted(volume, facts, disk);
}

const char *volume_action_name(VolumeAction action) {
    static const char *const names[] = {
        [VOLUME_NONE] = "none",     [VOLUME_WAIT] = "wait",    [VOLUME_REFUSE] = "refuse",
        [VOLUME_FORMAT] = "format", [VOLUME_MOUNT] = "mount",  [VOLUME_BIND] = "mount",
        [VOLUME_GROW] = "grow",     [VOLUME_RELEASE] = "wait",
    };

    return names[action];
}
