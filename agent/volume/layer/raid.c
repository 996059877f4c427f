#include "volume/layer/raid.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/raid/md_p.h>

#include "base/files.h"
#include "base/memory.h"
#include "io/process.h"
#include "volume/disk/mark.h"
#include "volume/disk/selector.h"
#include "volume/fs/swap.h"
#include "volume/layer/stack.h"
#include "volume/match.h"
#include "volume/wipe.h"

/* Version 1.2 is at 4 KiB, 1.1 at the start, and 1.0 near the end. */
static void read_superblock(int fd, RaidMember *member) {
    const uint64_t offsets[] = { BLOCK, 0, (member->device.size - 2 * (uint64_t) BLOCK) / BLOCK * BLOCK };
    auto_free struct mdp_superblock_1 *super = xcalloc(1, BLOCK);
    const size_t roles_max = (BLOCK - sizeof(*super)) / sizeof(super->dev_roles[0]);

    for (size_t i = 0; i < ELEMENTS(offsets) && member->shape.slots == 0; i++) {
        if (disk_read_at(fd, offsets[i], super, BLOCK, &(Error){ 0 }) < 0 ||
            le32toh(super->magic) != MD_SB_MAGIC || le32toh(super->major_version) != 1 ||
            le64toh(super->super_offset) != offsets[i] / SECTOR ||
            le32toh(super->raid_disks) > RAID_DISKS_MAX)
            continue;
        member->shape =
            (ArrayShape){ .level = (int) le32toh(super->level), .slots = le32toh(super->raid_disks) };
        STR_COPY(member->shape.uuid, member->device.content.uuid);
        member->events = le64toh(super->events);
        for (size_t number = 0; number < MIN(le32toh(super->max_dev), roles_max); number++) {
            unsigned role = le16toh(super->dev_roles[number]);
            uint64_t slot = role < member->shape.slots ? UINT64_C(1) << role : 0;
            member->shape.filled |= slot;
            member->slot |= number == le32toh(super->dev_number) ? slot : 0;
        }
    }
}

/* md writes a superblock past the page cache. */
static uint64_t read_running_events(const RaidMember *member) {
    auto_fd int fd = open(member->device.node, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    RaidMember copy = { .device = member->device };

    if (fd >= 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0)
        read_superblock(fd, &copy);
    return copy.events;
}

static void find_members(Observation *seen) {
    const VolumeConfig *volume = seen->site->volume;
    auto_strlist StrList devices = volume_devices(volume);
    auto_strlist StrList absent = { 0 };
    auto_strlist StrList nodes = { 0 };

    FOR_EACH (device, &devices) {
        auto_disk_refs DiskRefs found = { 0 };
        Match match = { 0 };

        match_all(*device, &seen->disks, NULL, &match, &found);
        seen->facts.match.not_a_disk |= match.not_a_disk;
        if (found.count == 0)
            strlist_add(&absent, *device);
        FOR_EACH (disk, &found)
            if (!strlist_has(&nodes, (*disk)->node)) {
                strlist_add(&nodes, (*disk)->node);
                *APPEND(&seen->base) = *disk;
            }
    }

    auto_free char *all = strlist_join(&nodes, ", ");
    auto_free char *missing = strlist_join(&absent, ", ");
    seen->facts.match.count = nodes.count;
    STR_COPY(seen->facts.match.nodes, all);
    if (absent.count > 0)
        STR_FORMAT(seen->raid.missing, "disk %s", missing);
}

static void count_members(Observation *seen) {
    const VolumeConfig *volume = seen->site->volume;
    auto_strlist StrList devices = volume_devices(volume);
    size_t expected = 0;
    Error err;

    FOR_EACH (device, &devices) {
        size_t count = 1;

        if (!volume->disks && selector_count(seen->site->config, *device, &count, &err) < 0) {
            STR_FORMAT(seen->raid.missing, "the number of disks that are %s, or Disks=: %s", *device,
                       err.text);
            return;
        }
        expected += count;
    }
    expected = volume->disks ?: expected;
    if (seen->base.count < expected)
        STR_FORMAT(seen->raid.missing, "more disks: %s matches %zu of %zu", volume->device, seen->base.count,
                   expected);
}

static bool is_in_use(const Observation *seen, const Disk *array) {
    const Disk *top =
        seen->site->volume->encrypt ? stack_holder(&seen->disks, array, stack_is_encrypted) : array;
    const Mount *mount = mount_at(&seen->mounts, seen->site->volume->where);

    return top && (mount ? mount->device == top->number : swap_is_on(top->number));
}

/* It goes by what holds the disks, so the array's name does not matter. One that runs comes first. */
static const Disk *find_array(Observation *seen) {
    const Disk *found = NULL;

    FOR_EACH (disk, &seen->base) {
        const Disk *array = stack_holder(&seen->disks, *disk, stack_is_array);
        if (array && array != found && !seen->raid.in_use &&
            (seen->raid.state <= ARRAY_INACTIVE || is_in_use(seen, array))) {
            stack_read_array(&seen->disks, found = array, &seen->raid);
            seen->raid.in_use = seen->raid.state == ARRAY_RUNNING && is_in_use(seen, array);
        }
    }
    for (size_t i = 0; found && i < found->parts.count; i++) {
        const Disk *part = disks_find_name(&seen->disks, found->parts.items[i]);
        if (part && !disk_refs_has(&seen->base, part))
            STR_COPY(seen->raid.stranger, part->node);
    }
    return found;
}

static void observe_member(Observation *seen, const Disk *disk, const Disk *array, RaidMember *member) {
    const Disk *holder = stack_holder(&seen->disks, disk, stack_is_array);
    char uuid[64];
    Error err;

    observe_device(seen, disk, &member->device);
    member->in_array = holder && holder == array && seen->raid.state >= ARRAY_RUNNING;
    if (member->in_array) {
        uint64_t events = seen->raid.shape.level > 0 ? read_running_events(member) : 0;
        seen->raid.events = MAX(seen->raid.events, events);

        int fd = seen->raid.in_use ? -1 : observation_open(seen, disk, &err);
        member->marked = fd >= 0 && mark_find(fd, uuid, &err) > 0 && str_eq(uuid, seen->raid.shape.uuid);
        return;
    }

    if (holder && !seen->raid.in_use)
        member->device.built_into[0] = '\0';
    int fd = observe_content(seen, disk, &member->device);
    member->marked = member->device.content.kind == CONTENT_UNFINISHED;
    if (str_eq(member->device.content.type, RAID_MEMBER))
        read_superblock(fd, member);
}

static void read_current(Observation *seen) {
    RaidFacts *raid = &seen->raid;
    const char *uuid = raid->state >= ARRAY_RUNNING ? raid->shape.uuid : "";

    FOR_EACH (member, raid)
        uuid = uuid[0] ? uuid : member->shape.uuid;
    if (!uuid[0])
        return;
    STR_FORMAT(raid->current_file, "%s/mirrors/%s", seen->site->state, uuid);
    auto_free char *text = file_read_line(raid->current_file);
    (void) str_to_u64(text ?: "", &raid->current);
}

void raid_observe(Observation *seen) {
    const VolumeConfig *volume = seen->site->volume;
    RaidFacts *raid = &seen->raid;

    find_members(seen);
    const Disk *array = find_array(seen);
    FOR_EACH (disk, &seen->base)
        observe_member(seen, *disk, array, APPEND(raid));
    read_current(seen);
    if (!raid->missing[0] && raid->state != ARRAY_RUNNING)
        count_members(seen);

    seen->raid_decision = raid_decide(volume, raid);
    seen->array = seen->raid_decision.action == VOLUME_NONE ? array : NULL;
}

int raid_note_current(const Observation *seen, Error *err) {
    const RaidFacts *raid = &seen->raid;
    bool whole = (unsigned) __builtin_popcountll(raid->shape.filled) == raid->shape.slots;

    if (!seen->array || !raid->current_file[0] || raid->current == (whole ? 0 : raid->shape.filled))
        return 0;
    if (whole)
        return file_remove(raid->current_file, err);

    auto_free char *directory = path_parent(raid->current_file);
    auto_free char *text = str_printf("%" PRIu64 "\n", raid->shape.filled);
    int r = directory_make(directory, 0700, err);
    return r < 0 ? r : file_write(raid->current_file, text, strlen(text), 0600, WRITE_DURABLE, err);
}

/* `words` are separated by spaces, and hold no text of the user's. */
static int mdadm(const char *words, const DiskRefs *disks, Error *err) {
    auto_strlist StrList argv = { 0 };

    strlist_add(&argv, "mdadm");
    strlist_split(&argv, words, " ");
    for (size_t i = 0; disks && i < disks->count; i++)
        strlist_add(&argv, disks->items[i]->node);
    return process_check(&(Command){ .argv = (const char *const *) argv.items }, err);
}

static int stop(const Disk *array, Error *err) {
    auto_free char *words = str_printf("--stop %s", array->node);

    return mdadm(words, NULL, err);
}

/* Volumes are prepared side by side, so each counts through numbers of its own. */
static char *prepare_node(const Observation *seen) {
    const VolumeSite *site = seen->site;

    /* This service may not load modules. */
    if (site->systemd && access("/proc/mdstat", F_OK) < 0 &&
        systemd_queue(site->systemd, "StartUnit", "modprobe@md_mod.service", &(Error){ 0 }) >= 0)
        (void) systemd_await_job(site->systemd, "modprobe@md_mod.service", &(Error){ 0 });

    /* An array whose disks have all been unplugged stays, and keeps its UUID from being used again. */
    FOR_EACH (disk, &seen->disks) {
        auto_disk_refs DiskRefs base = { 0 };
        stack_base(&seen->disks, disk, &base);
        if (stack_is_array(disk) && disk->parts.count > 0 && base.count == 0)
            (void) stop(disk, &(Error){ 0 });
    }

    for (size_t number = 64 + (size_t) (site->volume - site->config->volumes.items);;
         number += site->config->volumes.count) {
        auto_free char *name = str_printf("md%zu", number);
        const Disk *taken = disks_find_name(&seen->disks, name);
        if (!taken || taken->parts.count == 0)
            return path_join("/dev", name);
    }
}

static int unmark_members(const Observation *seen, Error *err) {
    int r = 0;

    for (size_t i = 0; r >= 0 && i < seen->base.count; i++)
        r = mark_erase_node(seen->base.items[i]->node, err);
    return r;
}

/* Until the array itself is marked as empty, the marks on all its members say that it may be made again. */
static int create(const Observation *seen, Error *err) {
    const VolumeConfig *volume = seen->site->volume;
    auto_free char *node = prepare_node(seen);
    int level = raid_level(volume, seen->base.count), r = 0;
    char uuid[64] = "";

    FOR_EACH (member, &seen->raid)
        if (member->shape.slots > 0)
            STR_COPY(uuid, member->shape.uuid);
    if (!uuid[0])
        mark_new_uuid(uuid);
    for (size_t i = 0; r >= 0 && i < seen->base.count; i++)
        r = mark_write_node(seen->base.items[i]->node, MARK_ARRAY, uuid, err);

    /* The bitmap lets a member that returns catch up without a full copy. */
    auto_free char *words = str_printf("--create %s --run --force --metadata=1.2 --homehost=any "
                                       "--name=%.16s-%.8s --uuid=%s --level=%d --raid-devices=%zu%s",
                                       node, volume->name, uuid, uuid, level, seen->base.count,
                                       level ? " --bitmap=internal" : "");
    if (r >= 0)
        r = mdadm(words, &seen->base, err);
    if (r >= 0)
        r = wipe_new_device(node, err);
    return r < 0 ? r : unmark_members(seen, err);
}

static int assemble(const Observation *seen, Error *err) {
    auto_disk_refs DiskRefs members = { 0 };
    auto_free char *node = prepare_node(seen);
    auto_free char *words = str_printf("--assemble %s --run --config=none", node);

    for (size_t i = 0; i < seen->raid.count; i++)
        if (seen->raid.items[i].shape.slots > 0)
            *APPEND(&members) = seen->base.items[i];
    return mdadm(words, &members, err);
}

static int stop_all(const Observation *seen, Error *err) {
    auto_disk_refs DiskRefs stopped = { 0 };
    int r = 0;

    FOR_EACH (disk, &seen->base) {
        const Disk *array = stack_holder(&seen->disks, *disk, stack_is_array);
        if (r >= 0 && array && !disk_refs_has(&stopped, array))
            r = stop(*APPEND(&stopped) = array, err);
    }
    return r;
}

/* The mark's UUID is no array's, so a superblock outranks it as soon as there is one. */
static int add(const Observation *seen, size_t index, Error *err) {
    const char *node = seen->base.items[index]->node;
    auto_free char *words = str_printf("--manage %s --add %s", seen->array->node, node);

    int r = seen->raid.items[index].device.content.kind == CONTENT_SIGNATURE
                ? 0
                : mark_write_node(node, MARK_ARRAY, "", err);
    if (r >= 0)
        r = mdadm(words, NULL, err);
    return r < 0 ? r : mark_erase_node(node, err);
}

static int drop(const Observation *seen, Error *err) {
    auto_free char *words = str_printf("--manage %s --fail detached --remove detached", seen->array->node);

    return mdadm(words, NULL, err);
}

int raid_act(Observation *seen, const VolumeDecision *decision, Error *err) {
    auto_free char *grow = str_printf("--grow %s --size=max", seen->raid.node);

    switch (decision->action) {
    case ARRAY_CREATE:
        return create(seen, err);
    case ARRAY_ASSEMBLE:
        return assemble(seen, err);
    case ARRAY_UNMARK:
        return unmark_members(seen, err);
    case ARRAY_STOP:
        return stop_all(seen, err);
    case ARRAY_ADD:
        return add(seen, decision->member, err);
    case ARRAY_DROP:
        return drop(seen, err);
    default:
        return mdadm(grow, NULL, err);
    }
}
