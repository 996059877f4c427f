#include "volume/attach/choice.h"

#include "base/memory.h"
#include "volume/disk/disk.h"
#include "volume/disk/selector.h"

enum {
    CHOICE_FORMAT = 1
};

static char *choice_path(const VolumeConfig *volume, const Paths *paths) {
    return str_printf("%s/attached/%s.json", paths->state, volume->name);
}

/* A record that cannot be used is as good as none: the cloud says which disk this VM has. */
static char *read_field(const VolumeConfig *volume, const Node *node, const Paths *paths, const char *field) {
    auto_free char *path = choice_path(volume, paths);
    auto_json json_object *record = NULL;
    Error ignored;

    if (!selector_needs_cloud(volume->device) || json_read_file(path, &record, &ignored) < 0 ||
        json_check_format(record, CHOICE_FORMAT, path, &ignored) < 0 ||
        !str_eq(json_get_string(record, "node"), node->id) ||
        !str_eq(json_get_string(record, "pool"), volume->device))
        return NULL;
    return str_dup(json_get_string(record, field));
}

char *choice_read(const VolumeConfig *volume, const Node *node, const Paths *paths) {
    return selector_is_pool(volume->device) ? read_field(volume, node, paths, "disk") : NULL;
}

static char *pin_path(const VolumeConfig *volume, const Paths *paths) {
    return str_printf("%s/attached/%s.pin", paths->state, volume->name);
}

static size_t count_matches(const char *selector, const Disks *disks) {
    size_t count = 0;

    FOR_EACH (disk, disks)
        count += selector_matches(selector, disk);
    return count;
}

/* The file holds the kernel name, a space, and the disk's lasting name. */
static char *read_pin(const VolumeConfig *volume, const Paths *paths) {
    auto_free char *path = pin_path(volume, paths);
    auto_free char *line = file_read_line(path);
    const char *pinned = str_after(str_after(line ?: "", volume->device) ?: "", " ");
    DiskSource source = disk_source_of_system();
    auto_disks Disks disks = { 0 };

    return pinned && disks_list(&source, &disks, &(Error){ 0 }) >= 0 && count_matches(pinned, &disks) == 1
               ? str_dup(pinned)
               : NULL;
}

int choice_pin(const VolumeConfig *volume, const Paths *paths, Error *err) {
    auto_free char *path = pin_path(volume, paths);
    auto_free char *directory = path_parent(path);
    auto_strlist StrList names = { 0 };
    DiskSource source = disk_source_of_system();
    auto_disks Disks disks = { 0 };

    int r = disks_list(&source, &disks, err);
    FOR_EACH (disk, &disks)
        if (str_eq(disk->node, volume->device))
            selectors_of_disk(disk, &names);
    FOR_EACH (name, &names)
        if (count_matches(*name, &disks) == 1) {
            auto_free char *line = str_printf("%s %s\n", volume->device, *name);
            r = directory_make(directory, 0700, err);
            return r < 0 ? r : file_write(path, line, strlen(line), 0600, WRITE_DURABLE, err);
        }
    return r;
}

char *choice_on_machine(const VolumeConfig *volume, const Node *node, const Paths *paths) {
    if (selector_is_path(volume->device))
        return read_pin(volume, paths) ?: str_dup(volume->device);
    return read_field(volume, node, paths, "hardware") ?: choice_read(volume, node, paths) ?: str_dup(volume->device);
}

int choice_write(const VolumeConfig *volume, const Node *node, const Paths *paths, const char *chosen,
                 const char *hardware, Error *err) {
    auto_free char *path = choice_path(volume, paths);
    auto_free char *directory = path_parent(path);
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "format", CHOICE_FORMAT);
    json_set_string(record, "node", node->id);
    json_set_string(record, "pool", volume->device);
    json_set_string(record, "disk", chosen);
    if (hardware)
        json_set_string(record, "hardware", hardware);
    int r = directory_make(directory, 0700, err);
    return r < 0 ? r : json_write_file(path, record, 0600, WRITE_DURABLE, err);
}

Resolved choices_resolve(const Config *config, const Node *node, const Paths *paths) {
    Resolved resolved = { .config = *config };

    resolved.config.volumes.items = xcalloc(config->volumes.count + 1, sizeof(VolumeConfig));
    for (size_t i = 0; i < config->volumes.count; i++) {
        const VolumeConfig *volume = &config->volumes.items[i];
        auto_free char *device = choice_on_machine(volume, node, paths);

        strlist_add(&resolved.devices, device);
        resolved.config.volumes.items[i] = *volume;
        resolved.config.volumes.items[i].device = resolved.devices.items[i];
    }
    return resolved;
}

void resolved_clear(Resolved *resolved) {
    free(resolved->config.volumes.items);
    strlist_clear(&resolved->devices);
}
