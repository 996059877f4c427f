#include "volume/layer/stack.h"

#include "base/memory.h"
#include "volume/disk/io.h"

#define TWO_NEAR_COPIES 0x102

bool stack_is_array(const Disk *disk) {
    return disk->syspath && !disk->partition && str_after(disk->name, "md");
}

bool stack_is_encrypted(const Disk *disk) {
    auto_free char *uuid =
        disk->syspath && str_after(disk->name, "dm-") ? disk_attribute(disk, "dm/uuid") : NULL;

    return uuid && str_after(uuid, "CRYPT-LUKS");
}

const Disk *stack_holder(const Disks *disks, const Disk *disk, bool (*is_kind)(const Disk *)) {
    FOR_EACH (name, &disk->holders) {
        const Disk *holder = disks_find_name(disks, *name);
        if (holder && is_kind(holder))
            return holder;
    }
    return NULL;
}

void stack_base(const Disks *disks, const Disk *disk, DiskRefs *out) {
    DiskRefs pending = { 0 };

    *APPEND(&pending) = disk;
    for (size_t i = 0; i < pending.count; i++) {
        const Disk *next = pending.items[i];
        if (!stack_is_array(next) && !stack_is_encrypted(next)) {
            *APPEND(out) = next;
            continue;
        }
        FOR_EACH (name, &next->parts)
            if (disks_find_name(disks, *name))
                *APPEND(&pending) = disks_find_name(disks, *name);
    }
    free(pending.items);
}

bool stack_is_broken(const Disks *disks, const Disk *disk) {
    RaidFacts facts = { 0 };

    if (stack_is_encrypted(disk) && disk->parts.count > 0)
        disk = disks_find_name(disks, disk->parts.items[0]);
    if (disk && stack_is_array(disk))
        stack_read_array(disks, disk, &facts);
    return !disk || facts.state == ARRAY_BROKEN;
}

static char *member_attribute(const Disk *array, const char *member, const char *name) {
    auto_free char *path = str_printf("md/dev-%s/%s", member, name);

    return disk_attribute(array, path) ?: str_dup("");
}

/* The kernel goes on listing a member that has been unplugged, until a write to it fails. */
void stack_read_array(const Disks *disks, const Disk *array, RaidFacts *facts) {
    auto_free char *state = disk_attribute(array, "md/array_state");
    auto_free char *level = disk_attribute(array, "md/level");
    auto_free char *uuid = disk_attribute(array, "md/uuid");
    auto_free char *action = disk_attribute(array, "md/sync_action");
    uint64_t room = UINT64_MAX, number = 0;

    STR_COPY(facts->node, array->node);
    facts->shape = (ArrayShape){
        .level = str_to_u64(str_after(level ?: "", "raid") ?: "", &number) ? (int) number : -1,
        .slots = (unsigned) MIN(disk_number(array, "md/raid_disks"), RAID_DISKS_MAX),
    };
    STR_COPY(facts->shape.uuid, uuid);
    FOR_EACH (name, &array->parts) {
        const Disk *member = disks_find_name(disks, *name);
        auto_free char *flags = member_attribute(array, *name, "state");
        auto_free char *slot = member_attribute(array, *name, "slot");
        auto_free char *offset = member_attribute(array, *name, "offset");

        facts->has_lost_members = facts->has_lost_members || !member;
        if (member && strstr(flags, "in_sync") && !strstr(flags, "faulty") && str_to_u64(slot, &number) &&
            number < RAID_DISKS_MAX)
            facts->shape.filled |= UINT64_C(1) << number;
        if (member && str_to_u64(offset, &number))
            room = MIN(room, member->size - MIN(member->size, number * SECTOR));
    }
    facts->is_rebuilding = str_eq(action, "recover");
    facts->can_grow = str_eq(action, "idle") && room != UINT64_MAX &&
                      room >= disk_number(array, "md/component_size") * KIB + GROWTH_WORTHWHILE;

    /* Of any other kind of array, only the kernel can tell what it survives. */
    int kind = facts->shape.level;
    bool is_known =
        kind == 0 || kind == 1 || (kind == 10 && disk_number(array, "md/layout") == TWO_NEAR_COPIES);
    if (!state || str_eq(state, "inactive") || str_eq(state, "clear"))
        facts->state = ARRAY_INACTIVE;
    else
        facts->state =
            is_known && facts->has_lost_members && !raid_suffices(&facts->shape, facts->shape.filled)
                ? ARRAY_BROKEN
                : ARRAY_RUNNING;
}
