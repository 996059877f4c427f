#include "volume/decide_device.h"

VolumeDecision volume_decision(VolumeAction action, const char *format, ...) {
    VolumeDecision result = { .action = action };
    va_list args;

    va_start(args, format);
    str_vformat(result.reason, sizeof(result.reason), format, args);
    va_end(args);
    return result;
}

VolumeDecision device_decide_ownership(const DeviceFacts *device, const char *name) {
    if (device->holds_root)
        return volume_decision(VOLUME_REFUSE, "%s is the disk that holds the root file system", name);
    if (device->rival[0])
        return volume_decision(VOLUME_REFUSE, "%s is the same disk as volume %s names", name, device->rival);
    return (VolumeDecision){ VOLUME_NONE };
}

static VolumeDecision decide_unformatted(const VolumeConfig *volume, const DeviceFacts *device,
                                         const char *name) {
    auto_free char *state = device->content.kind == CONTENT_BLANK
                                ? str_dup("is blank")
                                : str_printf("holds %s", device->content.description);

    if (str_eq(volume->format, "never"))
        return volume_decision(VOLUME_REFUSE, "%s %s, and Format=never", name, state);
    if (device->read_only || strlist_has(&volume->options, "ro"))
        return volume_decision(VOLUME_REFUSE, "%s %s, and is read-only", name, state);
    return volume_decision(VOLUME_FORMAT, "%s %s", name, state);
}

VolumeDecision device_decide(const VolumeConfig *volume, const DeviceFacts *device, const char *type,
                             const char *name) {
    const Content *content = &device->content;
    VolumeDecision ownership = device_decide_ownership(device, name);
    bool sound = content->kind == CONTENT_FILESYSTEM || content->kind == CONTENT_SIGNATURE;
    bool wanted = sound && str_eq(content->type, type);
    bool unknown = content->kind == CONTENT_NOISE || content->kind == CONTENT_UNRECOGNISED;

    if (ownership.action != VOLUME_NONE)
        return ownership;
    if (device->partitions[0])
        return volume_decision(VOLUME_REFUSE,
                               "%s holds %s; it is left untouched: name one of its partitions (%s), or make "
                               "it blank with `muster wipe %s`",
                               name, content->has_table ? content->description : "partitions",
                               device->partitions, device->node);
    if (content->kind == CONTENT_FILESYSTEM && !wanted && str_eq(type, volume->type))
        return volume_decision(VOLUME_REFUSE, "%s holds %s, but Type= is %s; it is left untouched", name,
                               content->description, type);
    if ((sound && !wanted) || content->kind == CONTENT_OTHER ||
        (unknown && !str_eq(volume->format, "if-unrecognised")))
        return volume_decision(VOLUME_REFUSE,
                               "%s holds %s; it is left untouched: name another device, or make this one "
                               "blank with `muster wipe %s`",
                               name, content->description, device->node);
    if (device->built_into[0])
        return volume_decision(VOLUME_REFUSE, "%s is part of %s; it is left untouched: name that device",
                               name, device->built_into);
    if (device->user[0])
        return volume_decision(VOLUME_WAIT, "waiting for %s, which is %s", name, device->user);
    if (content->kind == CONTENT_UNREADABLE)
        return volume_decision(VOLUME_WAIT, "waiting for %s to be readable: %s", name, content->description);
    return wanted ? volume_decision(VOLUME_MOUNT, "%s holds %s", name, content->description)
                  : decide_unformatted(volume, device, name);
}
