#include "volume/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/log.h"
#include "base/memory.h"
#include "cloud/cloud.h"
#include "io/child.h"
#include "node/paths.h"
#include "volume/layer/stack.h"
#include "volume/mount_table.h"

#define CLOUD_PATIENCE (5 * SECOND)

static int nearest_existing(const char *path, char **ret, Error *err) {
    auto_free char *candidate = str_dup(path);

    while (!(*ret = realpath(candidate, NULL))) {
        if (errno != ENOENT || str_eq(candidate, "/") || candidate[0] != '/')
            return error_errno(err, "cannot look at %s", candidate);
        auto_free char *parent = path_parent(candidate);
        str_replace(&candidate, parent);
    }
    return 0;
}

/* The sequence number keeps it from the next disk of that name. */
static char *note_path(const char *notes, const Disk *whole) {
    return str_printf("%s/%s-%" PRIu64 ".id", notes, whole->name, whole->sequence);
}

static char *portable_identity(const Disk *whole, const char *notes) {
    auto_free char *own = hardware_portable_identity(whole);
    auto_free char *path = note_path(notes, whole);

    return own[0] ? TAKE(own) : file_read_line(path) ?: str_dup("");
}

typedef struct Question {
    const Config *config;
    const char *notes;
    DiskRefs unknown;
} Question;

static int ask_cloud(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Question *question = argument;
    int r = 0;

    FOR_EACH (disk, &question->unknown) {
        auto_free char *path = note_path(question->notes, *disk);
        auto_free char *id = NULL;
        if (r >= 0 && (r = cloud_select(question->config)->disk_id(question->config, *disk, &id, err)) >= 0 &&
            id)
            r = file_write(path, id, strlen(id), 0644, WRITE_VOLATILE, err);
    }
    return r;
}

void identity_learn(const Config *config, const Disks *disks, const Disk *top, const char *notes) {
    auto_disk_refs DiskRefs base = { 0 };
    Question question = { config, notes };
    Child child;
    Error err;

    stack_base(disks, top, &base);
    FOR_EACH (disk, &base) {
        const Disk *whole = disks_whole_of(disks, *disk);
        auto_free char *known = whole ? portable_identity(whole, notes) : NULL;
        if (known && !known[0] && whole->sequence && cloud_select(config)->disk_id)
            *APPEND(&question.unknown) = whole;
    }
    if (question.unknown.count > 0 && (child_start(&child, ask_cloud, &question, CLOUD_PATIENCE, &err) < 0 ||
                                       child_finish(&child, NULL, NULL, &err) < 0))
        log_warning("cannot learn the cloud's id for %s: %s", top->node, err.text);
    disk_refs_clear(&question.unknown);
}

/* The disk that stands for a stack: the one under an encrypted device, or the first of a stripe, since
 * neither can change. A mirror's members can, so it stands for itself, and has no identity. */
static const Disk *anchor_of(const Disks *disks, const Disk *disk) {
    RaidFacts raid = { 0 };

    if (stack_is_encrypted(disk) && disk->parts.count == 1)
        disk = disks_find_name(disks, disk->parts.items[0]) ?: disk;
    if (stack_is_array(disk))
        stack_read_array(disks, disk, &raid);
    if (raid.state != ARRAY_RUNNING || raid.shape.level != 0)
        return disk;
    FOR_EACH (name, &disk->parts) {
        auto_free char *path = str_printf("md/dev-%s/slot", *name);
        auto_free char *slot = disk_attribute(disk, path);
        if (str_eq(slot, "0"))
            return disks_find_name(disks, *name) ?: disk;
    }
    return disk;
}

static void name_part(char out[256], const char *of_whole, const Disk *disk) {
    if (of_whole[0] && disk->partition)
        snprintf(out, 256, "%s/part%" PRIu64, of_whole, disk->partition);
    else
        snprintf(out, 256, "%s", of_whole);
}

int volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err) {
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    auto_free char *real = NULL;

    *ret = (DiskIdentity){ 0 };
    int r = nearest_existing(path, &real, err);
    if (r >= 0)
        r = mount_table_read(&table, err);
    if (r < 0)
        return r;

    const Mount *mount = mount_holding(&table, real), *root = mount_at(&table, "/");
    if (!mount || major(mount->device) == 0 || (root && root->device == mount->device))
        return 0;

    r = machine_disks_from_sysfs(&table, &disks, err);
    if (r < 0)
        return r;

    const Disk *disk = disks_find(&disks, mount->device);
    const Disk *whole = disks_whole_of(&disks, disk);
    if (!whole || !disk_is_present(whole) || stack_is_broken(&disks, disk))
        return error_set(err, -ENODEV, "the disk that holds %s has gone", path);
    if (whole->holds_root)
        return 0;

    auto_free char *hardware = hardware_identity(whole);
    auto_paths Paths paths = paths_find_active();
    auto_free char *notes = path_join(paths.runtime, VOLUME_NOTES);
    const Disk *anchor = anchor_of(&disks, disk);
    auto_free char *portable = portable_identity(disks_whole_of(&disks, anchor) ?: anchor, notes);
    name_part(ret->hardware, hardware, disk);
    name_part(ret->portable, portable, anchor);
    return 0;
}
