#include "volume/decide.h"

static VolumeDecision decide_mounted(const VolumeConfig *volume, const VolumeFacts *facts, const char *disk) {
    if (!str_eq(facts->mounted_type, volume->type))
        return volume_decision(VOLUME_REFUSE, "%s is mounted at %s as %s, but Type= is %s", disk,
                               volume->where, facts->mounted_type, volume->type);
    if (facts->unbound[0] && facts->hindrance[0])
        return volume_decision(VOLUME_WAIT, "waiting to mount %s: %s", disk, facts->hindrance);
    if (facts->unbound[0] && facts->outer[0])
        return volume_decision(VOLUME_WAIT, "waiting for volume %s, which %s lies inside", facts->outer,
                               facts->unbound);
    if (facts->unbound[0])
        return volume_decision(VOLUME_BIND, "%s is mounted at %s, but not yet at %s", disk, volume->where,
                               facts->unbound);
    if (facts->care.action != VOLUME_NONE)
        return facts->care;
    if (volume->grow && facts->filesystem_size > 0 &&
        facts->device.size >= facts->filesystem_size + GROWTH_WORTHWHILE)
        return volume_decision(VOLUME_GROW, "%s is %zu MiB larger than its file system", disk,
                               (size_t) ((facts->device.size - facts->filesystem_size) / MIB));
    return volume_decision(VOLUME_NONE, "%s is %s%s", disk, volume->where ? "mounted at " : "in use as swap",
                           volume->where ?: "");
}

static VolumeDecision decide_unmounted(const VolumeConfig *volume, const VolumeFacts *facts,
                                       const char *disk) {
    VolumeDecision decision = device_decide(volume, &facts->device, volume->type, disk);
    bool goes_ahead = decision.action == VOLUME_MOUNT || decision.action == VOLUME_FORMAT;

    if (goes_ahead && facts->hindrance[0])
        return volume_decision(VOLUME_WAIT, "waiting to mount %s: %s", disk, facts->hindrance);
    if (decision.action == VOLUME_MOUNT && facts->outer[0])
        return volume_decision(VOLUME_WAIT, "waiting for volume %s, which is to be mounted first",
                               facts->outer);
    return decision;
}

VolumeDecision volume_decide(const VolumeConfig *volume, const VolumeFacts *facts) {
    const Match *match = &facts->match;
    const char *node = facts->device.node[0] ? facts->device.node : match->nodes;
    auto_free char *disk =
        str_eq(volume->device, node) ? str_dup(node) : str_printf("%.400s (%s)", volume->device, node);
    VolumeDecision ownership = device_decide_ownership(&facts->device, disk);

    if (facts->where == POINT_DEAD)
        return volume_decision(VOLUME_RELEASE, "the disk that was mounted at %s has been removed",
                               volume->where);
    if (facts->where == POINT_EMPTY && facts->was_in_service)
        return volume_decision(VOLUME_RELEASE, "%s is no longer %s%s", volume->device,
                               volume->where ? "mounted at " : "in use as swap", volume->where ?: "");
    if (match->count > 1 && !volume->raid)
        return volume_decision(
            VOLUME_REFUSE,
            "%s matches %zu disks (%s); `muster disks` shows how to name just one, and Raid= joins them",
            volume->device, match->count, match->nodes);
    if (match->not_a_disk)
        return volume_decision(VOLUME_REFUSE, "%s is neither a block device nor an image file",
                               volume->device);
    if (ownership.action != VOLUME_NONE)
        return ownership;
    if (facts->obstacle[0])
        return volume_decision(VOLUME_REFUSE, "%s", facts->obstacle);
    if (facts->where == POINT_FOREIGN && match->count > 0 && facts->layer.action != VOLUME_REFUSE)
        return volume_decision(VOLUME_REFUSE, "%s is already mounted at %s, and is not %s; unmount it",
                               facts->mounted_source, volume->where, disk);
    if (facts->layer.action != VOLUME_NONE)
        return facts->layer;
    if (match->count == 0)
        return volume_decision(VOLUME_WAIT, "waiting for disk %s%s%s", volume->device,
                               match->absence[0] ? ": " : "", match->absence);
    return facts->where == POINT_MOUNTED ? decide_mounted(volume, facts, disk)
                                         : decide_unmounted(volume, facts, disk);
}

const char *volume_action_name(VolumeAction action) {
    static const char *const names[] = {
        [VOLUME_NONE] = "none",     [VOLUME_WAIT] = "wait",    [VOLUME_REFUSE] = "refuse",
        [VOLUME_FORMAT] = "format", [VOLUME_MOUNT] = "mount",  [VOLUME_BIND] = "mount",
        [VOLUME_GROW] = "grow",     [VOLUME_RELEASE] = "wait", [ARRAY_CREATE] = "format",
        [ARRAY_ASSEMBLE] = "mount", [ARRAY_UNMARK] = "format", [ARRAY_STOP] = "wait",
        [ARRAY_ADD] = "repair",     [ARRAY_DROP] = "repair",   [ARRAY_GROW] = "grow",
        [LUKS_CREATE] = "format",   [LUKS_OPEN] = "mount",     [LUKS_CLOSE] = "wait",
        [LUKS_GROW] = "grow",
    };

    return names[action];
}
