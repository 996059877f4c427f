#include <stdio.h>

#include "base/log.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "steps/config/sources.h"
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
        [CONTENT_UNREADABLE] = "unreadable", [CONTENT_BLANK] = "blank",
        [CONTENT_UNFINISHED] = "unfinished", [CONTENT_FILESYSTEM] = "filesystem",
        [CONTENT_SIGNATURE] = "other",       [CONTENT_OTHER] = "other",
        [CONTENT_NOISE] = "noise",           [CONTENT_UNRECOGNISED] = "other",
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

    json_object *parents = json_set(row, "parents", json_new_array());
    FOR_EACH (other, disks)
        if (str_eq(disk->whole, other->name) || strlist_has(&disk->parts, other->name))
            json_append_string(parents, other->node);

    json_object *mounts = json_set(row, "mounts", json_new_array());
    FOR_EACH (mount, table)
        if (mount->device == disk->number) {
            auto_free char *visible = str_visible(mount->target);
            json_append_string(mounts, visible);
        }
}

static void add_volumes(const Disk *disk, const Config *config, json_object *row) {
    json_object *names = json_set(row, "volumes", json_new_array());

    FOR_EACH (volume, &config->volumes) {
        auto_strlist StrList devices = volume_devices(volume);
        bool selected = false;
        FOR_EACH (device, &devices) {
            auto_free char *target = selector_is_path(*device) ? realpath(*device, NULL) : NULL;
            selected |= target ? str_eq(target, disk->node) : selector_matches(*device, disk);
        }
        if (selected)
            json_append_string(names, volume->name);
    }
}

static bool is_built_on(json_object *row, const char *node) {
    JSON_FOR_EACH (parent, json_get_array(row, "parents"))
        if (str_eq(json_as_string(parent), node))
            return true;
    return false;
}

static void print_details(json_object *row, const char *indent) {
    printf("%s  %s %s\n", indent,
           str_eq(json_get_string(row, "content"), "unreadable") ? "unreadable:" : "holds",
           json_get_string(row, "detail"));
    JSON_FOR_EACH (mount, json_get_array(row, "mounts"))
        printf("%s  mounted at %s\n", indent, json_as_string(mount));
    if (json_get_bool(row, "root"))
        printf("%s  on the root disk, which cannot be a volume\n", indent);
    JSON_FOR_EACH (name, json_get_array(row, "volumes"))
        printf("%s  selected by [Volume %s]\n", indent, json_as_string(name));
    JSON_FOR_EACH (selector, json_get_array(row, "selectors"))
        printf("%s  Device=%s\n", indent, json_as_string(selector));
}

/* An array is drawn in full under the first of its members. */
static void print_tree(json_object *rows, json_object *row, const char *parent,
                       const char *indent) { /* NOLINT(misc-no-recursion) */
    const char *node = json_get_string(row, "node"), *model = json_get_string(row, "model");
    double size = (double) json_get_u64(row, "size") / (double) MIB;
    bool is_first = !parent || str_eq(parent, json_as_string(json_first(json_get_array(row, "parents"))));
    auto_free char *deeper = str_printf("%s%s", indent, parent ? "     " : "");

    printf("%s%s%s  %.1f %s%s%s%s\n", indent, parent ? "  └─ " : "", node, size < 1024 ? size : size / 1024,
           size < 1024 ? "MiB" : "GiB", model ? "  " : "", model ?: "", is_first ? "" : "  (as above)");
    if (!is_first)
        return;
    print_details(row, deeper);
    JSON_FOR_EACH (child, rows)
        if (is_built_on(child, node))
            print_tree(rows, child, node, deeper);
}

int disks_verb(const Options *options) {
    auto_json json_object *document = json_new_object();
    json_object *rows = json_set(document, "disks", json_new_array());
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    auto_sources Sources sources = { 0 };
    Error err;

    if (options->config && sources_add_named_file(&sources, options->config, &err) < 0)
        return print_config_failure(&err);

    /* A mistake elsewhere in the file is no reason to withhold the names of the disks. */
    auto_config Config *config = config_salvage(&sources);
    FOR_EACH (mistake, &config->mistakes)
        log_warning("%s", *mistake);
    if (machine_disks(&disks, &table, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    disks_read_labels(&disks);

    /* The kernel keeps a stock of empty loop and similar devices. */
    FOR_EACH (disk, &disks)
        if (disk->size > 0 || !strstr(disk->syspath, "/devices/virtual/block/")) {
            json_object *row = json_append(rows, json_new_object());
            describe(disk, &disks, &table, row);
            if (options->config)
                add_volumes(disk, config, row);
        }

    if (options->json)
        print_json(document);
    else if (json_count(rows) == 0)
        (void) puts("No disks.");
    else
        JSON_FOR_EACH (row, rows)
            if (json_count(json_get_array(row, "parents")) == 0)
                print_tree(rows, row, NULL, "");
    return EXIT_SUCCESS;
}
