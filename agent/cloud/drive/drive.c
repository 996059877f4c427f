#include "cloud/drive/drive.h"

#include <blkid.h>
#include <fcntl.h>
#include <libudev.h>

#include "base/memory.h"
#include "cloud/drive/medium.h"

/* A CD's driver may still be loading when the config step starts. */
#define UDEV_PATIENCE (30 * SECOND)

DEFINE_CLEANUP(blkid_probe, blkid_free_probe)
DEFINE_CLEANUP(struct udev *, udev_unref)
DEFINE_CLEANUP(struct udev_device *, udev_device_unref)
DEFINE_CLEANUP(struct udev_enumerate *, udev_enumerate_unref)
DEFINE_CLEANUP(struct udev_queue *, udev_queue_unref)

static bool same_label(const char *found, const char *wanted) {
    return found && strcasecmp(found, wanted) == 0;
}

static bool is_our_type(const char *type) {
    return STR_IN(type, "iso9660", "vfat");
}

/* From udev's records, so that no other disk is opened. */
static int list_labelled(struct udev *udev, const char *label, StrList *nodes, Error *err) {
    CLEANUP(udev_enumerate_unrefp) struct udev_enumerate *all = must(udev_enumerate_new(udev));
    struct udev_list_entry *item = NULL;

    int r = udev_enumerate_add_match_subsystem(all, "block");
    if (r < 0 || (r = udev_enumerate_scan_devices(all)) < 0)
        return error_code(err, r == -ENODEV || r == -ENOENT ? -EIO : r, "cannot list the drives");

    udev_list_entry_foreach (item, udev_enumerate_get_list_entry(all)) {
        CLEANUP(udev_device_unrefp)
        struct udev_device *device = udev_device_new_from_syspath(udev, udev_list_entry_get_name(item));
        if (device && udev_device_get_devnode(device) &&
            is_our_type(udev_device_get_property_value(device, "ID_FS_TYPE")) &&
            (same_label(udev_device_get_property_value(device, "ID_FS_LABEL"), label) ||
             same_label(udev_device_get_property_value(device, "ID_FS_LABEL_FATBOOT"), label)))
            strlist_add(nodes, udev_device_get_devnode(device));
    }
    return 0;
}

static int find_labelled(const char *label, StrList *nodes, Error *err) {
    CLEANUP(udev_unrefp) struct udev *udev = must(udev_new());
    CLEANUP(udev_queue_unrefp) struct udev_queue *queue = must(udev_queue_new(udev));

    for (Usec deadline = clock_now() + UDEV_PATIENCE;; clock_sleep(200 * MSEC)) {
        bool settled = udev_queue_get_queue_is_empty(queue) || clock_left(deadline) == 0;
        int r = list_labelled(udev, label, nodes, err);
        if (r < 0 || nodes->count > 0 || settled)
            return r;
    }
}

static const char *probed(blkid_probe probe, const char *name) {
    const char *value = NULL;

    return blkid_probe_lookup_value(probe, name, &value, NULL) == 0 ? value : NULL;
}

static int read_from(const char *node, const char *label, const char *path, size_t limit, Buffer *out,
                     Error *err) {
    CLEANUP(blkid_free_probep) blkid_probe probe = must(blkid_new_probe());
    auto_strlist StrList names = { 0 };

    /* Without O_NONBLOCK, opening a CD drive closes its tray and locks it. */
    auto_fd int fd = open(node, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_set(err, -EIO, "cannot open it: %s", strerror(errno));
    if (blkid_probe_set_device(probe, fd, 0, 0) < 0 || blkid_do_safeprobe(probe) == -1)
        return error_set(err, -EIO, "libblkid could not read it");
    if (!is_our_type(probed(probe, "TYPE")))
        return error_permanent(err, -EBADMSG, "it holds neither an ISO 9660 nor a vfat file system");
    if (!same_label(probed(probe, "LABEL"), label) && !same_label(probed(probe, "LABEL_FATBOOT"), label))
        return error_set(err, -ENODEV, "its label is not %s", label);

    strlist_split(&names, path, "/");
    return (str_eq(probed(probe, "TYPE"), "vfat") ? fat_read_file : iso9660_read_file)(fd, &names, limit, out,
                                                                                       err);
}

int drive_read_file(const Config *config, const char *label, const char *path, size_t limit, Buffer *out,
                    Error *err) {
    auto_strlist StrList nodes = { 0 };
    int r = 0;

    if (config->endpoints.drive)
        strlist_add(&nodes, config->endpoints.drive);
    else if ((r = find_labelled(label, &nodes, err)) < 0)
        return r;
    if (nodes.count == 0)
        return error_set(err, -ENODEV, "no drive is labelled %s", label);
    if (nodes.count > 1)
        return error_permanent(err, -ENOTUNIQ,
                               "both %s and %s are labelled %s; detach one, or set Drive= in [Endpoints]",
                               nodes.items[0], nodes.items[1], label);

    r = read_from(nodes.items[0], label, path, limit, out, err);
    return r < 0 ? error_wrap(err, r, "%s on %s", path, nodes.items[0]) : 0;
}
