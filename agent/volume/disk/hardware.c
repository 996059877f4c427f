#include "volume/disk/hardware.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/nvme_ioctl.h>
#include <sys/ioctl.h>

#include "base/encoding.h"
#include "base/files.h"
#include "cloud/cloud.h"
#include "cloud/selector.h"

enum {
    NVME_OPCODE_IDENTIFY = 0x06,
    NVME_TIMEOUT_MS = 5000,
    NAMESPACE_VENDOR_AREA = 384,
    CONTROLLER_VENDOR_AREA = 3072,

    VPD_HEADER = 4,
    DESIGNATOR_VENDOR = 0,
    DESIGNATOR_EUI = 2,
    DESIGNATOR_NAA = 3,
};

char *disk_attribute(const Disk *disk, const char *name) {
    auto_free char *path = path_join(disk->syspath, name);

    return file_read_line(path);
}

/* A field padded with spaces or NULs. */
static char *padded_text(const void *bytes, size_t size) {
    auto_free char *text = str_trim(str_ndup(bytes, size));

    return text[0] ? TAKE(text) : NULL;
}

char *wwn_normalise(const char *text) {
    const char *digits = str_after(text, "0x")     ?: str_after(text, "naa.")
                         ?: str_after(text, "eui.") ?: str_after(text, "uuid.")
                                                    ?: text;
    auto_buffer Buffer out = { 0 };

    for (const char *p = digits; *p; p++) {
        if (isxdigit((unsigned char) *p))
            buffer_printf(&out, "%c", tolower((unsigned char) *p));
        else if (*p != '-')
            return NULL;
    }
    return out.size > 0 ? buffer_take(&out) : NULL;
}

int nvme_identify(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]) {
    auto_fd int fd = open(node, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct nvme_admin_cmd command = {
        .opcode = NVME_OPCODE_IDENTIFY,
        .nsid = nsid,
        .addr = (uintptr_t) page,
        .data_len = NVME_PAGE_SIZE,
        .cdw10 = nsid == 0,
        .timeout_ms = NVME_TIMEOUT_MS,
    };

    memset(page, 0, NVME_PAGE_SIZE);
    return fd >= 0 && ioctl(fd, NVME_IOCTL_ADMIN_CMD, &command) == 0 ? 0 : -EIO;
}

static bool has_notes(const char *model) {
    for (const CloudOps *const *cloud = platforms; model && *cloud; cloud++)
        for (const DiskSelector *form = (*cloud)->disk_selectors; form && form->prefix; form++)
            if (str_eq(form->nvme_model, model))
                return true;
    return false;
}

static void read_nvme(NvmeIdentify identify, Disk *disk) {
    auto_free char *wwid = disk_attribute(disk, "wwid");
    uint8_t page[NVME_PAGE_SIZE];

    disk->serial = disk_attribute(disk, "device/serial");
    disk->wwn = wwid ? wwn_normalise(wwid) : NULL;
    if (!identify || !has_notes(disk->model))
        return;
    if (identify(disk->node, 0, page) >= 0) {
        disk->pci_vendor = (uint16_t) (page[0] | page[1] << 8);
        disk->controller_note =
            padded_text(page + CONTROLLER_VENDOR_AREA, NVME_PAGE_SIZE - CONTROLLER_VENDOR_AREA);
    }
    if (identify(disk->node, (uint32_t) disk->nsid, page) >= 0)
        disk->namespace_note =
            padded_text(page + NAMESPACE_VENDOR_AREA, NVME_PAGE_SIZE - NAMESPACE_VENDOR_AREA);
}

/* The size of the page's body, which starts at VPD_HEADER. */
static size_t read_vpd(const Disk *disk, const char *name, Buffer *page) {
    auto_free char *path = path_join(disk->syspath, name);
    Error ignored;

    if (file_read(path, 64 * KIB, page, &ignored) < 0 || page->size < VPD_HEADER)
        return 0;

    size_t claimed = (size_t) (uint8_t) page->data[2] << 8 | (uint8_t) page->data[3];
    return MIN(claimed, page->size - VPD_HEADER);
}

static void read_designators(Disk *disk) {
    auto_buffer Buffer page = { 0 };
    size_t end = VPD_HEADER + read_vpd(disk, "device/vpd_pg83", &page), best = 0;
    const uint8_t *bytes = (const uint8_t *) page.data;

    for (size_t at = VPD_HEADER; at + 4 <= end && at + 4 + bytes[at + 3] <= end; at += 4 + bytes[at + 3]) {
        size_t type = bytes[at + 1] & 0x0f, size = bytes[at + 3];
        bool names_a_port = (bytes[at + 1] & 0x30) != 0;

        if (names_a_port || size == 0)
            continue;
        if (type == DESIGNATOR_VENDOR && !disk->scsi_name)
            disk->scsi_name = padded_text(bytes + at + 4, size);

        /* As the kernel and udev choose: NAA before EUI, then the longest. */
        if ((type == DESIGNATOR_NAA || type == DESIGNATOR_EUI) && (type << 8 | size) > best) {
            free(disk->wwn);
            disk->wwn = hex_encode(bytes + at + 4, size);
            best = type << 8 | size;
        }
    }
}

static void read_scsi(Disk *disk, const char *device) {
    auto_buffer Buffer page = { 0 };
    size_t size = read_vpd(disk, "device/vpd_pg80", &page);
    const char *host = strstr(device, "/host");

    disk->is_scsi = true;
    disk->vendor = disk_attribute(disk, "device/vendor");
    disk->serial = size > 0 ? padded_text(page.data + VPD_HEADER, size) : NULL;
    read_designators(disk);
    disk->serial_is_scsi_name = !disk->serial;
    if (!disk->serial)
        disk->serial = str_dup(disk->scsi_name);
    if (host) {
        auto_free char *path = str_printf("%.*s/device_id", (int) (host - device), device);
        disk->vmbus = file_read_line(path);
    }
}

void hardware_read_names(NvmeIdentify identify, Disk *disk) {
    auto_free char *link = path_join(disk->syspath, "device");
    auto_free char *device = str_after(disk->name, "sd") ? realpath(link, NULL) : NULL;
    const char *last_colon = device ? strrchr(device, ':') : NULL;

    disk->model = disk_attribute(disk, "device/model");
    if (disk->nsid)
        read_nvme(identify, disk);
    else if (last_colon && str_to_u64(last_colon + 1, &disk->lun)) /* host:channel:target:lun */
        read_scsi(disk, device);
    else
        disk->serial = disk_attribute(disk, "serial");
}

static DiskNames names_of(const Disk *disk) {
    DiskNames names = NAMES_ARE_OWN;

    for (const CloudOps *const *cloud = platforms; *cloud && names == NAMES_ARE_OWN; cloud++)
        names = (*cloud)->disk_names ? (*cloud)->disk_names(disk) : NAMES_ARE_OWN;
    return names;
}

char *hardware_identity(const Disk *disk) {
    bool serial_is_own = names_of(disk) != SERIAL_IS_SHARED;

    if (disk->serial && serial_is_own && disk->nsid <= 1)
        return str_printf("serial:%s", disk->serial);
    if (disk->wwn)
        return str_printf("wwn:%s", disk->wwn);
    if (disk->serial && serial_is_own)
        return str_printf("serial:%s/%" PRIu64, disk->serial, disk->nsid);
    return str_dup("");
}

/* QEMU makes these up from the slot, and two hypervisors give every NVMe controller the same. */
static bool serial_is_made_up(const Disk *disk) {
    static const char *const prefixes[] = { "drive-", "QM0000", "VMware NVME", "VMWare NVME",
                                            "VB1234-56789" };

    for (size_t i = 0; i < ELEMENTS(prefixes); i++)
        if (str_after(disk->serial, prefixes[i]))
            return true;
    return disk->serial_is_scsi_name;
}

char *hardware_portable_identity(const Disk *disk) {
    bool has_serial = disk->serial && !serial_is_made_up(disk);

    if (names_of(disk) != NAMES_ARE_OWN)
        return str_dup("");
    /* virtio shows 20 characters of a UUID, and SCSI all 36. */
    if (has_serial && disk->nsid <= 1)
        return str_printf("serial:%.*s", strlen(disk->serial) == 36 && disk->serial[8] == '-' ? 20 : INT_MAX,
                          disk->serial);
    if (disk->wwn)
        return str_printf("wwn:%s", disk->wwn);
    return has_serial ? str_printf("serial:%s/%" PRIu64, disk->serial, disk->nsid) : str_dup("");
}
