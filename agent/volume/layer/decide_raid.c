#include "volume/layer/decide_raid.h"

static unsigned count_bits(uint64_t bits) {
    return (unsigned) __builtin_popcountll(bits);
}

/* RAID 10 keeps each chunk on two neighbours. */
bool raid_suffices(const ArrayShape *shape, uint64_t filled) {
    if (shape->level == 1)
        return filled != 0;
    if (shape->level != 10)
        return count_bits(filled) >= shape->slots;
    for (unsigned first = 0; first < 2 * shape->slots; first += 2)
        if (!(filled >> first % shape->slots & 1) && !(filled >> (first + 1) % shape->slots & 1))
            return false;
    return true;
}

int raid_level(const VolumeConfig *volume, size_t disks) {
    return str_eq(volume->raid, "0") ? 0 : str_eq(volume->raid, "1") || disks == 1 ? 1 : 10;
}

static VolumeDecision judge(const VolumeConfig *volume, const RaidMember *member) {
    return member->in_array ? device_decide_ownership(&member->device, member->device.node)
                            : device_decide(volume, &member->device, RAID_MEMBER, member->device.node);
}

/* It belongs to an array whose creation was finished, and that may so hold data. */
static bool is_established(const RaidMember *member) {
    return !member->marked && (member->in_array || str_eq(member->device.content.type, RAID_MEMBER));
}

static bool belongs_to(const RaidMember *member, const ArrayShape *shape) {
    return member->in_array || (member->shape.slots > 0 && str_eq(member->shape.uuid, shape->uuid));
}

static VolumeDecision wait_for_disks(const RaidFacts *facts) {
    return volume_decision(VOLUME_WAIT, "waiting for %s", facts->missing);
}

static VolumeDecision decide_new(const VolumeConfig *volume, const RaidFacts *facts) {
    if (facts->state != ARRAY_ABSENT)
        return volume_decision(ARRAY_STOP, "the creation of %s was cut short", facts->node);
    if (facts->missing[0])
        return wait_for_disks(facts);
    if (facts->count > (volume->disks ?: RAID_DISKS_MAX))
        return volume_decision(VOLUME_REFUSE, "%s matches %zu disks, which is more than %s", volume->device,
                               facts->count, volume->disks ? "Disks= says" : "an array can have");
    if (facts->hindrance[0])
        return volume_decision(VOLUME_WAIT, "%s", facts->hindrance);
    return volume_decision(ARRAY_CREATE, "%s: every disk is blank, %zu in all", volume->device, facts->count);
}

/* Refuses a set of disks that is not this one array, with perhaps a new disk for a mirror. */
static VolumeDecision check_members(const VolumeConfig *volume, const RaidFacts *facts,
                                    const RaidMember *first, const ArrayShape *shape) {
    uint64_t seen = 0;

    if (shape->slots == 0)
        return volume_decision(
            VOLUME_REFUSE,
            "%s has RAID metadata that is damaged, or older than version 1.0; it is left untouched",
            first->device.node);
    if (shape->level != raid_level(volume, shape->slots))
        return volume_decision(VOLUME_REFUSE,
                               "%s is part of a RAID %d array, but Raid= is %s; it is left untouched",
                               first->device.node, shape->level, volume->raid);
    if (facts->stranger[0])
        return volume_decision(VOLUME_REFUSE, "%s also has the member %s, which Device= does not select",
                               facts->node, facts->stranger);
    FOR_EACH (member, facts) {
        if (!belongs_to(member, shape) && is_established(member))
            return volume_decision(VOLUME_REFUSE,
                                   "%s and %s are parts of different arrays; all disks are left untouched",
                                   first->device.node, member->device.node);
        if (!belongs_to(member, shape) && shape->level == 0)
            return volume_decision(
                VOLUME_REFUSE,
                "%s is part of a stripe that %s is not; all disks are left untouched: bring back the "
                "stripe's own disks, or give up its data with `muster wipe` on each",
                first->device.node, member->device.node);
        if (facts->state != ARRAY_RUNNING && belongs_to(member, shape) && (seen & member->slot))
            return volume_decision(
                VOLUME_REFUSE,
                "%s has the same place in the array as another disk, as a copy would; detach one",
                member->device.node);
        seen |= belongs_to(member, shape) ? member->slot : 0;
    }
    return (VolumeDecision){ VOLUME_NONE };
}

static VolumeDecision decide_existing(const VolumeConfig *volume, const RaidFacts *facts,
                                      const RaidMember *first) {
    bool running = facts->state == ARRAY_RUNNING, marked = false;
    const ArrayShape *shape = running ? &facts->shape : &first->shape;
    VolumeDecision refusal = check_members(volume, facts, first, shape);
    uint64_t present = running ? shape->filled : 0;

    if (refusal.action != VOLUME_NONE)
        return refusal;
    FOR_EACH (member, facts) {
        present |= !running && belongs_to(member, shape) ? member->slot : 0;
        marked = marked || (member->marked && member->in_array);
    }

    bool outdated = facts->current && !raid_suffices(shape, present & facts->current);
    if (running && outdated)
        return volume_decision(ARRAY_STOP, "%s was started without its most recent members", facts->node);
    if (running)
        return marked ? volume_decision(ARRAY_UNMARK, "the creation of %s was cut short at its very end",
                                        facts->node)
                      : volume_decision(VOLUME_NONE, "%s is running", facts->node);
    if (!raid_suffices(shape, present))
        return volume_decision(
            VOLUME_WAIT, "waiting for the rest of the array: it has %u of its %u members%s%s",
            count_bits(present), shape->slots, facts->missing[0] ? ", and lacks " : "", facts->missing);
    if (outdated)
        return volume_decision(VOLUME_WAIT,
                               "waiting for the member of the mirror that has the newest data; to go on with "
                               "older data, delete %s",
                               facts->current_file);
    if (count_bits(present) < shape->slots && facts->missing[0] && !facts->waited_enough)
        return wait_for_disks(facts);
    if (facts->state == ARRAY_INACTIVE)
        return volume_decision(ARRAY_STOP, "%s is only partly assembled", facts->node);
    return volume_decision(ARRAY_ASSEMBLE, "%s: %u of an array's %u members are there", volume->device,
                           count_bits(present), shape->slots);
}

VolumeDecision raid_decide(const VolumeConfig *volume, const RaidFacts *facts) {
    VolumeDecision wait = { VOLUME_NONE };
    const RaidMember *first = NULL;

    if (facts->state == ARRAY_BROKEN)
        return volume_decision(ARRAY_STOP, "%s has lost too many members", facts->node);
    if (facts->in_use)
        return volume_decision(VOLUME_NONE, "%s is running", facts->node);
    FOR_EACH (member, facts)
        if (is_established(member) && (!first || (member->in_array && !first->in_array)))
            first = member;

    FOR_EACH (member, facts) {
        VolumeDecision decision = judge(volume, member);
        bool unused =
            member->device.content.kind == CONTENT_BLANK || member->device.content.kind == CONTENT_UNFINISHED;

        /* Format=never keeps a new disk out of a mirror, but not the mirror from starting. */
        if (decision.action == VOLUME_REFUSE && !(first && unused))
            return decision;
        if (decision.action == VOLUME_WAIT)
            wait = decision;
    }

    /* A mirror is there to outlive a disk that cannot be read. */
    if (wait.action == VOLUME_WAIT && !(first && !str_eq(volume->raid, "0") && facts->waited_enough))
        return wait;
    return first ? decide_existing(volume, facts, first) : decide_new(volume, facts);
}

/* Two members that each went on without the other hold different data, and a rebuild would destroy one's. */
static VolumeDecision decide_outsider(const VolumeConfig *volume, const RaidFacts *facts,
                                      const RaidMember *member) {
    VolumeDecision decision = judge(volume, member);
    const char *node = member->device.node;

    if (decision.action != VOLUME_MOUNT && decision.action != VOLUME_FORMAT)
        return volume_decision(VOLUME_NONE, "%s", decision.reason);
    if (facts->shape.level == 0 || (decision.action == VOLUME_MOUNT && !belongs_to(member, &facts->shape)))
        return volume_decision(VOLUME_NONE, "%s is not part of the array", node);
    if (decision.action == VOLUME_MOUNT &&
        ((facts->shape.filled & ~member->shape.filled) || member->events > facts->events))
        return volume_decision(VOLUME_NONE,
                               "%s has been used apart from the mirror, and is left untouched; `muster wipe "
                               "%s` lets it join again",
                               node, node);
    if (strlist_has(&volume->options, "ro"))
        return volume_decision(VOLUME_NONE, "%s is not added, as the volume is read-only", node);

    decision = volume_decision(ARRAY_ADD, "%s %s %s", node,
                               decision.action == VOLUME_MOUNT ? "is back, to rejoin" : "is blank, to join",
                               facts->node);
    decision.member = (size_t) (member - facts->items);
    return decision;
}

VolumeDecision raid_decide_care(const VolumeConfig *volume, const RaidFacts *facts) {
    unsigned working = count_bits(facts->shape.filled);
    VolumeDecision outsider = { VOLUME_NONE };

    if (facts->has_lost_members)
        return volume_decision(ARRAY_DROP, "a member of %s has been removed", facts->node);
    FOR_EACH (member, facts)
        if (!member->in_array && (outsider = decide_outsider(volume, facts, member)).action == ARRAY_ADD)
            return outsider;
    if (working < facts->shape.slots)
        return volume_decision(VOLUME_NONE, "the mirror has %u of its %u members%s%s%s", working,
                               facts->shape.slots, facts->is_rebuilding ? ", and is being rebuilt" : "",
                               outsider.reason[0] ? "; " : "", outsider.reason);
    if (volume->grow && facts->can_grow && !outsider.reason[0] && !strlist_has(&volume->options, "ro"))
        return volume_decision(ARRAY_GROW, "the members of %s have grown", facts->node);
    return outsider;
}
