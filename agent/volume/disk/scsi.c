#include "volume/disk/scsi.h"

#include <fcntl.h>
#include <scsi/sg.h>
#include <sys/ioctl.h>

#include "base/encoding.h"
#include "base/files.h"
#include "base/log.h"

#define HOSTS "/sys/class/scsi_host"

enum {
    INQUIRY = 0x12,
    PAGE_SERIAL = 0x80,
    PAGE_IDENTIFICATION = 0x83,
    PAGE_HEADER = 4,
    REPLY_SIZE = 255,
    TIMEOUT_MS = 10000,
    HOST_BAD_TARGET = 0x04,
    QUALIFIER_MASK = 0xe0,
    SENSE_NO_SUCH_LUN = 0x25,
};

static void poke(const char *directory, const char *attribute, const char *text) {
    auto_free char *path = path_join(directory, attribute);
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
        log_debug("cannot write %s: %s", path, strerror(errno));
}

/* The rest of page 0x83 may change under a disk that stays, as when its VM migrates. */
static bool has_lost_its_wwn(const Disk *disk, const uint8_t reply[REPLY_SIZE]) {
    size_t size = PAGE_HEADER + ((size_t) reply[2] << 8 | reply[3]);

    if (size <= PAGE_HEADER || size > REPLY_SIZE)
        return false;

    auto_free char *hex = hex_encode(reply, size);
    return !strstr(hex, disk->wwn);
}

/* Only a definite answer counts: a time-out or a busy disk proves nothing. */
static bool page_has_changed(const Disk *disk, int fd, uint8_t page) {
    auto_free char *path = str_printf("%s/device/vpd_pg%x", disk->syspath, page);
    auto_buffer Buffer cached = { 0 };
    uint8_t command[] = { INQUIRY, 1, page, 0, REPLY_SIZE, 0 }, reply[REPLY_SIZE] = { 0 }, sense[32] = { 0 };
    sg_io_hdr_t request = {
        .interface_id = 'S',
        .dxfer_direction = SG_DXFER_FROM_DEV,
        .cmdp = command,
        .cmd_len = sizeof(command),
        .dxferp = reply,
        .dxfer_len = sizeof(reply),
        .sbp = sense,
        .mx_sb_len = sizeof(sense),
        .timeout = TIMEOUT_MS,
    };
    Error ignored;

    if (file_read(path, 64 * KIB, &cached, &ignored) < 0 || cached.size <= PAGE_HEADER ||
        ioctl(fd, SG_IO, &request) < 0)
        return false;
    if ((request.info & SG_INFO_OK_MASK) != SG_INFO_OK)
        return request.host_status == HOST_BAD_TARGET ||
               ((sense[0] & 0x7f) == 0x70 && sense[12] == SENSE_NO_SUCH_LUN);
    if (reply[0] & QUALIFIER_MASK)
        return true;
    if (reply[1] != page)
        return false;

    return page == PAGE_SERIAL ? memcmp(cached.data, reply, MIN(cached.size, sizeof(reply))) != 0
                               : has_lost_its_wwn(disk, reply);
}

/* On a SAN, LUNs are the administrator's to add and remove. */
static bool is_virtual_host(const char *host) {
    auto_free char *path = path_join(host, "proc_name");
    auto_free char *driver = file_read_line(path);

    return driver &&
           (str_after(driver, "storvsc") || str_eq(driver, "virtio_scsi") || str_eq(driver, "vmw_pvscsi"));
}

static char *host_of(const Disk *disk) {
    const char *host = disk->is_scsi ? strstr(disk->syspath, "/host") : NULL;
    auto_free char *path = host ? str_printf(HOSTS "%.*s", 1 + (int) strcspn(host + 1, "/"), host) : NULL;

    return path && is_virtual_host(path) ? TAKE(path) : NULL;
}

bool scsi_is_stale(const Disk *disk) {
    auto_free char *host = host_of(disk);
    auto_fd int fd = host ? open(disk->node, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    return fd >= 0 && page_has_changed(disk, fd, disk->wwn ? PAGE_IDENTIFICATION : PAGE_SERIAL) &&
           disk_is_present(disk);
}

void scsi_forget(const Disk *disk) {
    auto_free char *host = host_of(disk);

    if (!host)
        return;
    poke(disk->syspath, "device/delete", "1");
    poke(host, "scan", "- - -");
}

void scsi_refresh_size(const Disk *disk) {
    auto_free char *host = host_of(disk);

    if (host)
        poke(disk->syspath, "device/rescan", "1");
}

void scsi_scan(void) {
    auto_strlist StrList hosts = { 0 };
    Error ignored;

    (void) directory_list(HOSTS, &hosts, &ignored);
    FOR_EACH (name, &hosts) {
        auto_free char *host = path_join(HOSTS, *name);
        if (is_virtual_host(host))
            poke(host, "scan", "- - -");
    }
}
