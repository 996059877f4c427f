#include <stdio.h>

#include "cli/output.h"
#include "cli/verbs.h"
#include "volume/disk/selector.h"
#include "volume/mount_table.h"
#include "volume/probe.h"

static void set_text(json_object *row, const char *key, const char *text) {
    auto_free char *visible = str_empty(text) ? NULL : str_visible(text);

    json_set_string(row, key, visible);
}

static bool selects_only(const char *selector, const Disk *disk, const Disks *disks) {
    FOR_EACH (other, disks)
        if (other != disk && selector_matches(selector, other))
            return false;
    return true;
}

/* udev's stable links, for what has no name of its own, such as a partition. */
static void add_links(const Disk *disk, const char *directory, StrList *selectors) {
    auto_strlist StrList names = { 0 };

    (void) directory_list(directory, &names, &(Error){ 0 });
    FOR_EACH (name, &names) {
        auto_free char *link = path_join(directory, *name);
        auto_free char *target = realpath(link, NULL);
        if (str_eq(target, disk->node))
            strlist_add(selectors, link);
    }
}

static json_object *usable_selectors(const Disk *disk, const Disks *disks) {
    auto_strlist StrList all = { 0 };
    auto_strlist StrList usable = { 0 };

    if (disk->holds_root)
        return json_new_array();
    selectors_of_disk(disk, &all);
    FOR_EACH (selector, &all) {
        auto_free char *visible = str_visible(*selector);
        if (str_eq(visible, *selector) && selects_only(*selector, disk, disks))
            strlist_add(&usable, *selector);
    }
    if (usable.count == 0)
        add_links(disk, "/dev/disk/by-path", &usable);
    if (usable.count == 0)
        add_links(disk, "/dev/disk/by-id", &usable);
    if (usable.count == 0)
        strlist_add(&usable, disk->node);
    return json_from_strlist(&usable);
}

static void describe(const Disk *disk, const Disks *disks, const MountTable *table, json_object *row) {
    static const char *const kinds[] = {
        [CONTENT_UNREADABLE] = "unreadable", [CONTENT_BLANK] = "blank", [CONTENT_UNFINISHED] = "unfinished",
        [CONTENT_FILESYSTEM] = "filesystem", [CONTENT_OTHER] = "other", [CONTENT_NOISE] = "noise",
        [CONTENT_UNRECOGNISED] = "other",
    };
    Content content;

    probe_node(disk->node, &content);
    set_text(row, "node", disk->node);
    json_set_u64(row, "size", disk->size);
    set_text(row, "model", disk->model);
    json_set_bool(row, "root", disk->holds_root);
    json_set_string(row, "content", kinds[content.kind]);
    set_text(row, "detail", content.description);
    set_text(row, "type", content.type);
    set_text(row, "label", content.label);
    set_text(row, "uuid", content.uuid);
    json_set(row, "selectors", usable_selectors(disk, disks));

    json_object *mounts = json_set(row, "mounts", json_new_array());
    FOR_EACH (mount, table)
        if (mount->device == disk->number) {
            auto_free char *visible = str_visible(mount->target);
            json_append_string(mounts, visible);
        }
}

static void print_disk(json_object *row) {
    const char *model = json_get_string(row, "model");
    double size = (double) json_get_u64(row, "size") / (double) MIB;

    printf("%s  %.1f %s%s%s\n", json_get_string(row, "node"), size < 1024 ? size : size / 1024,
           size < 1024 ? "MiB" : "GiB", model ? "  " : "", model ?: "");
    printf("  %s %s\n", str_eq(json_get_string(row, "content"), "unreadable") ? "unreadable:" : "holds",
           json_get_string(row, "detail"));
    JSON_FOR_EACH (mount, json_get_array(row, "mounts"))
        printf("  mounted at %s\n", json_as_string(mount));
    if (json_get_bool(row, "root"))
        printf("  on the root disk, which cannot be a volume\n");
    JSON_FOR_EACH (selector, json_get_array(row, "selectors"))
        printf("  Device=%s\n", json_as_string(selector));
}

int disks_verb(const Options *options) {
    auto_json json_object *document = json_new_object();
    json_object *rows = json_set(document, "disks", json_new_array());
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    Error err;

    if (machine_disks(&disks, &table, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    disks_read_labels(&disks);

    /* The kernel keeps a stock of empty loop and similar devices. */
    FOR_EACH (disk, &disks)
        if (disk->size > 0 || !strstr(disk->syspath, "/devices/virtual/block/"))
            describe(disk, &disks, &table, json_append(rows, json_new_object()));

    if (options->json)
        print_json(document);
    else if (json_count(rows) == 0)
        (void) puts("No disks.");
    else
        JSON_FOR_EACH (row, rows)
            print_disk(row);
    return EXIT_SUCCESS;
}
