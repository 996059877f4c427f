#include "volume/layer/decide_luks.h"

#define HEADER_SIZE (16 * MIB)

static VolumeDecision decide_opened(const VolumeConfig *volume, const LuksFacts *facts) {
    const Content *content = &facts->below.content;

    if (content->kind == CONTENT_UNREADABLE)
        return volume_decision(VOLUME_WAIT, "waiting for %s to be readable: %s", facts->below.node,
                               content->description);
    if (content->kind == CONTENT_UNFINISHED)
        return volume_decision(LUKS_CLOSE, "the encryption of %s was cut short", facts->below.node);
    if (str_eq(content->label, LABEL_EPHEMERAL) && !volume_is_ephemeral(volume))
        return volume_decision(VOLUME_REFUSE,
                               "%s was made with Encrypt=ephemeral, so its data ends with this boot; copy "
                               "that out, close it, and use `muster wipe %s`",
                               facts->opened, facts->below.node);
    return volume_decision(VOLUME_NONE, "%s is open as %s", facts->below.node, facts->opened);
}

VolumeDecision luks_decide(const VolumeConfig *volume, const LuksFacts *facts) {
    const DeviceFacts *below = &facts->below;

    if (facts->stale[0])
        return volume_decision(LUKS_CLOSE, "the disk under %s has been removed", facts->stale);
    if (!below->node[0])
        return (VolumeDecision){ VOLUME_NONE };

    VolumeDecision decision = facts->opened[0] ? device_decide_ownership(below, below->node)
                                               : device_decide(volume, below, LUKS_TYPE, below->node);
    if (decision.action == VOLUME_NONE)
        return decide_opened(volume, facts);
    if (decision.action != VOLUME_FORMAT && decision.action != VOLUME_MOUNT)
        return decision;

    bool has_header = decision.action == VOLUME_MOUNT;
    if (has_header && str_eq(below->content.label, LABEL_EPHEMERAL) != volume_is_ephemeral(volume))
        return volume_decision(VOLUME_REFUSE,
                               "%s was encrypted with %s key, but Encrypt= is %s; it is left untouched: "
                               "change that, or use `muster wipe %s`",
                               below->node, volume_is_ephemeral(volume) ? "a lasting" : "an ephemeral",
                               volume->encrypt, below->node);
    if (facts->key_absence[0])
        return volume_decision(VOLUME_WAIT, "%s", facts->key_absence);
    if (has_header && volume_is_ephemeral(volume))
        return volume_decision(LUKS_CREATE, "the ephemeral key of %s is gone", below->node);
    if (!has_header && below->size < 2 * HEADER_SIZE)
        return volume_decision(VOLUME_REFUSE, "%s is too small to encrypt: it needs 32 MiB", below->node);
    decision.action = has_header ? LUKS_OPEN : LUKS_CREATE;
    return decision;
}

VolumeDecision luks_decide_care(const VolumeConfig *volume, const LuksFacts *facts) {
    if (volume->grow && volume->where &&
        facts->below.size >= facts->opened_size + HEADER_SIZE + GROWTH_WORTHWHILE)
        return volume_decision(LUKS_GROW, "%s is now %zu MiB", facts->below.node,
                               (size_t) (facts->below.size / MIB));
    return (VolumeDecision){ VOLUME_NONE };
}
