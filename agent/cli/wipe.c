#include <fcntl.h>
#include <stdio.h>

#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "volume/disk/selector.h"
#include "volume/match.h"
#include "volume/mount_table.h"
#include "volume/probe.h"
#include "volume/wipe.h"

/* The kernel then lets nobody mount the disk or a partition of it, for as long as the question is open. */
static int open_unused(const Disk *disk, const Disks *disks, Error *err) {
    if (disk->holds_root)
        return error_permanent(err, -EBUSY, "it is on the disk that holds the root file system");
    if (disk->holders.count > 0)
        return error_permanent(err, -EBUSY, "it is part of /dev/%s; stop or close that first",
                               disk->holders.items[0]);
    if (!disk->syspath && match_mounted_number(disk, disks))
        return error_permanent(err, -EBUSY, "it is attached to a loop device; unmount or detach that first");

    int fd = disk_open(disk, O_RDWR | (disk->syspath ? O_EXCL : 0), err);
    return fd == -EBUSY ? error_permanent(err, fd, "it is in use; unmount it, or its partitions, first") : fd;
}

int wipe_verb(const Options *options) {
    auto_mount_table MountTable table = { 0 };
    auto_disks Disks disks = { 0 };
    CLEANUP(disk_clear) Disk image = { 0 };
    Match match = { 0 };
    Content content;
    Error err;

    if (!options->argument)
        return print_refusal(EX_USAGE, "name the disk, as Device= would; muster disks lists them");

    auto_free char *relative = selector_form(options->argument) ? NULL : realpath(options->argument, NULL);
    const char *device = selector_is_path(options->argument) || !relative ? options->argument : relative;
    if (selector_check(device, &err) < 0)
        return print_refusal(EX_USAGE, "%s: %s", device, err.text);
    int r = machine_disks(&disks, &table, &err);
    if (r < 0 && !(r == -ENOENT && selector_is_path(device))) /* a container may have no /sys */
        return print_failure(&err, EXIT_FAILURE);
    if (selector_is_label(device))
        disks_read_labels(&disks);

    const Disk *disk = match_device(device, &disks, &image, &match);
    if (!disk)
        return print_refusal(EXIT_FAILURE, "%s matches %zu disks%s%s; muster disks shows how to name one",
                             device, match.count, match.count ? ": " : "", match.nodes);
    auto_fd int fd = open_unused(disk, &disks, &err);
    if (fd < 0 || !disk_lock(fd))
        return print_refusal(EXIT_FAILURE, "cannot wipe %s: %s", disk->node,
                             fd < 0 ? err.text : "another program has locked it");

    probe_content(fd, &content);
    if (content.kind == CONTENT_UNREADABLE)
        return print_refusal(EXIT_FAILURE, "cannot wipe %s: %s", disk->node, content.description);
    if (content.kind == CONTENT_BLANK && !disk->has_partitions) {
        printf("%s is blank already.\n", disk->node);
        return EXIT_SUCCESS;
    }

    auto_free char *label = str_visible(content.label);
    auto_free char *what = str_printf("%s%s%s", content.description, label[0] ? ", labelled " : "", label);
    if (!confirm(options, "%s (%zu MiB) holds %s. Wiping destroys that for good.", disk->node,
                 (size_t) (disk->size / MIB), what))
        return EXIT_FAILURE;
    if (wipe_disk(fd, &err) < 0)
        return print_refusal(EXIT_FAILURE, "cannot wipe %s: %s", disk->node, err.text);
    printf("Wiped %s, which held %s. It is blank now.\n", disk->node, what);
    return EXIT_SUCCESS;
}
