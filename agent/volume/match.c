#include "volume/match.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "volume/disk/selector.h"

/* While udev lags, a link made for a disk that has gone may point at the next disk to take its node. */
static bool udev_has_caught_up(const Disk *disk) {
    auto_free char *link = str_printf("/dev/disk/by-diskseq/%" PRIu64, disk->sequence);
    bool gets_link = disk->sequence && !str_after(disk->name, "dm-") && !str_after(disk->name, "md") &&
                     access("/dev/disk/by-diskseq", F_OK) == 0;

    return gets_link ? access(link, F_OK) == 0 : access("/run/udev/queue", F_OK) < 0;
}

static const Disk *match_path(const char *path, const Disks *disks, Disk *image, Match *match) {
    auto_free char *real = realpath(path, NULL);
    struct stat st;

    if (!real || stat(real, &st) < 0) {
        if (errno != ENOENT)
            STR_COPY(match->absence, strerror(errno));
        return NULL;
    }
    if (S_ISREG(st.st_mode) && image) {
        *image = (Disk){ .node = TAKE(real), .size = (uint64_t) st.st_size, .sequence = st.st_ino };
        return image;
    }
    match->not_a_disk = !S_ISBLK(st.st_mode);

    const Disk *disk = S_ISBLK(st.st_mode) ? disks_find(disks, st.st_rdev) : NULL;
    if (!disk || !str_after(path, "/dev/") || str_eq(path, real))
        return disk;

    /* The link counts only if it is read after udev is known to be up to date. */
    if (udev_has_caught_up(disk) && stat(path, &st) == 0 && st.st_rdev == disk->number)
        return disk;
    STR_COPY(match->absence, "udev has not yet examined the disk that it points at");
    return NULL;
}

void match_all(const char *device, const Disks *disks, Disk *image, Match *match, DiskRefs *out) {
    auto_strlist StrList nodes = { 0 };
    const Disk *found = selector_is_path(device) ? match_path(device, disks, image, match) : NULL;

    if (found)
        *APPEND(out) = found;
    FOR_EACH (disk, disks)
        if (selector_matches(device, disk))
            *APPEND(out) = disk;
    FOR_EACH (disk, out)
        strlist_add(&nodes, (*disk)->node);

    auto_free char *all = strlist_join(&nodes, ", ");
    STR_COPY(match->nodes, all);
    match->count = nodes.count;
}

const Disk *match_device(const char *device, const Disks *disks, Disk *image, Match *match) {
    auto_disk_refs DiskRefs found = { 0 };

    match_all(device, disks, image, match, &found);
    return found.count == 1 ? found.items[0] : NULL;
}

dev_t match_mounted_number(const Disk *disk, const Disks *disks) {
    if (disk->syspath)
        return disk->number;
    FOR_EACH (loop, disks) {
        auto_free char *file =
            str_after(loop->name, "loop") ? disk_attribute(loop, "loop/backing_file") : NULL;
        if (str_eq(file, disk->node))
            return loop->number;
    }
    return 0;
}

bool match_same_disk(const Disk *a, const Disk *b) {
    struct stat first, second;

    if (a->syspath || b->syspath)
        return a->number == b->number;
    return stat(a->node, &first) == 0 && stat(b->node, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
