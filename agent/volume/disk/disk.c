#include "volume/disk/disk.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/memory.h"

#define SYSFS_SECTOR 512

/* udev holds the lock while it examines a disk. */
#define LOCK_PATIENCE_SECONDS 5

DiskSource disk_source_of_system(void) {
    return (DiskSource){ .sysfs = "/sys", .identify = nvme_identify };
}

uint64_t disk_number(const Disk *disk, const char *name) {
    auto_free char *text = disk_attribute(disk, name);
    uint64_t number = 0;

    return text && str_to_u64(text, &number) ? number : 0;
}

static dev_t device_number(const Disk *disk) {
    auto_free char *text = disk_attribute(disk, "dev");
    char *colon = text ? strchr(text, ':') : NULL;
    uint64_t high = 0, low = 0;

    if (!colon)
        return 0;
    *colon = '\0';
    return str_to_u64(text, &high) && str_to_u64(colon + 1, &low) ? makedev(high, low) : 0;
}

static uint64_t sequence_number(const Disk *disk) {
    return disk_number(disk, disk->partition ? "../diskseq" : "diskseq");
}

static void list_links(const Disk *disk, const char *directory, StrList *names) {
    auto_free char *path = path_join(disk->syspath, directory);
    Error ignored;

    (void) directory_list(path, names, &ignored);
}

/* False for a device that has just gone, or that is one hidden path to a multipath disk. */
static bool disk_read(const DiskSource *source, const char *directory, const char *name, Disk *disk) {
    auto_free char *link = path_join(directory, name);

    disk->syspath = realpath(link, NULL);
    if (!disk->syspath || (disk->number = device_number(disk)) == 0 || disk_number(disk, "hidden"))
        return false;

    disk->name = str_dup(name);
    disk->node = path_join("/dev", name);
    for (char *bang = disk->node; (bang = strchr(bang, '!'));)
        *bang = '/';
    disk->partition = disk_number(disk, "partition");
    disk->sequence = sequence_number(disk);
    disk->size = disk_number(disk, "size") * SYSFS_SECTOR;
    disk->read_only = disk_number(disk, "ro") != 0;
    list_links(disk, "holders", &disk->holders);
    list_links(disk, "slaves", &disk->parts);

    if (disk->partition) {
        auto_free char *parent = path_parent(disk->syspath);
        disk->whole = str_dup(strrchr(parent, '/') + 1);
    } else {
        disk->nsid = disk_number(disk, "nsid");
        hardware_read_names(source->identify, disk);
    }
    return true;
}

int disks_list(const DiskSource *source, Disks *disks, Error *err) {
    auto_free char *directory = path_join(source->sysfs, "class/block");
    auto_strlist StrList names = { 0 };

    int r = directory_list(directory, &names, err);
    if (r < 0)
        return r;
    FOR_EACH (name, &names) {
        Disk disk = { 0 };
        if (disk_read(source, directory, *name, &disk))
            *APPEND(disks) = disk;
        else
            disk_clear(&disk);
    }
    FOR_EACH (disk, disks) {
        Disk *whole = disks_find_name(disks, disk->whole);
        if (whole)
            whole->has_partitions = true;
    }
    return 0;
}

void disks_mark_root(Disks *disks, dev_t device) {
    auto_strlist StrList pending = { 0 };
    const Disk *top = disks_find(disks, device);

    if (top)
        strlist_add(&pending, top->name);
    for (size_t i = 0; i < pending.count; i++) {
        Disk *disk = disks_find_name(disks, pending.items[i]);
        if (!disk || disk->holds_root)
            continue;
        disk->holds_root = true;
        strlist_extend(&pending, &disk->parts);
        if (disk->whole)
            strlist_add(&pending, disk->whole);
        FOR_EACH (other, disks)
            if (str_eq(other->whole, disk->name))
                strlist_add(&pending, other->name);
    }
}

Disk *disks_find(const Disks *disks, dev_t number) {
    FOR_EACH (disk, disks)
        if (disk->number == number)
            return disk;
    return NULL;
}

Disk *disks_find_name(const Disks *disks, const char *name) {
    FOR_EACH (disk, disks)
        if (str_eq(disk->name, name))
            return disk;
    return NULL;
}

const Disk *disks_whole_of(const Disks *disks, const Disk *disk) {
    return disk && disk->whole ? disks_find_name(disks, disk->whole) : disk;
}

bool disk_is_present(const Disk *disk) {
    if (!disk->syspath)
        return access(disk->node, F_OK) == 0;
    return device_number(disk) == disk->number && sequence_number(disk) == disk->sequence;
}

int disk_open(const Disk *disk, int flags, Error *err) {
    auto_fd int fd = open(disk->node, flags | O_CLOEXEC | O_NONBLOCK);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return error_errno(err, "cannot open it");
    if (disk->syspath ? st.st_rdev != disk->number || !disk_is_present(disk) : st.st_ino != disk->sequence)
        return error_set(err, -ENODEV, "it has just been replaced");
    return take_fd(&fd);
}

static void interrupt(UNUSED int signal) {
}

bool disk_lock(int fd) {
    (void) sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
    (void) alarm(LOCK_PATIENCE_SECONDS);
    bool locked = flock(fd, LOCK_EX) == 0;
    (void) alarm(0);
    return locked;
}

void disk_clear(Disk *disk) {
    char *texts[] = { disk->name,          disk->node,  disk->syspath,         disk->whole,
                      disk->vendor,        disk->model, disk->serial,          disk->wwn,
                      disk->scsi_name,     disk->vmbus, disk->controller_note, disk->label,
                      disk->namespace_note };

    for (size_t i = 0; i < ELEMENTS(texts); i++)
        free(texts[i]);
    strlist_clear(&disk->holders);
    strlist_clear(&disk->parts);
    *disk = (Disk){ 0 };
}

void disks_clear(Disks *disks) {
    FOR_EACH (disk, disks)
        disk_clear(disk);
    free(disks->items);
    *disks = (Disks){ 0 };
}
