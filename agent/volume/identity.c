#include "volume/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/log.h"
#include "cloud/cloud.h"
#include "io/child.h"
#include "node/paths.h"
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
    const Disk *disk;
    const char *path;
} Question;

static int ask_cloud(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Question *question = argument;
    auto_free char *id = NULL;

    int r = cloud_select(question->config)->disk_id(question->config, question->disk, &id, err);
    return r < 0 || !id ? r : file_write(question->path, id, strlen(id), 0644, WRITE_VOLATILE, err);
}

void identity_learn(const Config *config, const Disk *whole, const char *notes) {
    auto_free char *known = portable_identity(whole, notes);
    auto_free char *path = note_path(notes, whole);
    Child child;
    Error err;

    if (known[0] || !whole->sequence || !cloud_select(config)->disk_id)
        return;
    if (child_start(&child, ask_cloud, &(Question){ config, whole, path }, CLOUD_PATIENCE, &err) < 0 ||
        child_finish(&child, NULL, NULL, &err) < 0)
        log_warning("cannot learn the cloud's id for %s: %s", whole->node, err.text);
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
    if (!whole || !disk_is_present(whole))
        return error_set(err, -ENODEV, "the disk that holds %s has gone", path);
    if (whole->holds_root)
        return 0;

    auto_free char *hardware = hardware_identity(whole);
    auto_paths Paths paths = paths_find_active();
    auto_free char *notes = path_join(paths.runtime, VOLUME_NOTES);
    auto_free char *portable = portable_identity(whole, notes);
    name_part(ret->hardware, hardware, disk);
    name_part(ret->portable, portable, disk);
    return 0;
}
