#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/crc32c.h"
#include "base/memory.h"
#include "io/process.h"
#include "volume/fs/registry.h"

/* The kernel's xfs_fsop_geom_v1 and xfs_growfs_data, which its exported headers lack. */
typedef struct Geometry {
    uint32_t block_size, unused_sizes[6], inode_percent;
    uint64_t blocks, unused_counts[3];
    uint8_t uuid[UUID_SIZE];
    uint32_t unused_rest[7];
} Geometry;

typedef struct Growth {
    uint64_t blocks;
    uint32_t inode_percent;
} Growth;

#define XFS_IOC_FSGEOMETRY_V1 _IOR('X', 100, Geometry)
#define XFS_IOC_FSGROWFSDATA _IOW('X', 110, Growth)

/* Offsets in struct xfs_dsb, and in a log record's header. */
enum {
    AT_BLOCK_SIZE = 4,
    AT_BLOCKS = 8,
    AT_UUID = 32,
    AT_LOG_START = 48,
    AT_GROUP_BLOCKS = 84,
    AT_GROUPS = 88,
    AT_VERSION = 100,
    AT_SECTOR_SIZE = 102,
    AT_LABEL = 108,
    AT_GROUP_BITS = 124,
    AT_IN_PROGRESS = 126,
    AT_CHECKSUM = 224,
    AT_RECORD_UUID = 304,
    AT_FREE_SPACE_BLOCKS = 12, /* in struct xfs_agf */
};

enum {
    LABEL_SIZE = 12,
    VERSION_WITH_CHECKSUMS = 5,
    LOG_SECTOR = 512,
    DEFAULT_BLOCK_SIZE = 4096,
    DEFAULT_GROUPS = 4,
};

#define RECORD_MAGIC 0xfeedbabeU
#define LARGEST_GROUP (((uint64_t) 1 << 40) - DEFAULT_BLOCK_SIZE)

static bool has_checksums(const Superblock *super) {
    return (BIG(16, super->bytes + AT_VERSION) & 0x0f) == VERSION_WITH_CHECKSUMS;
}

static uint32_t checksum(const Superblock *super) {
    const uint8_t blank[4] = { 0 };
    const size_t rest = AT_CHECKSUM + sizeof(blank);
    uint32_t crc = crc32c(crc32c(UINT32_MAX, super->bytes, AT_CHECKSUM), blank, sizeof(blank));

    return ~crc32c(crc, super->bytes + rest, super->length - rest);
}

static void parse(Superblock *super) {
    super->length = MIN(MAX(BIG(16, super->bytes + AT_SECTOR_SIZE), LOG_SECTOR), SUPERBLOCK_MAX);
    super->has_magic = !memcmp(super->bytes, "XFSB", 4);
    super->checksum_ok = !has_checksums(super) || LITTLE(32, super->bytes + AT_CHECKSUM) == checksum(super);
    super->labelled_unfinished = !memcmp(super->bytes + AT_LABEL, LABEL_UNFINISHED, sizeof(LABEL_UNFINISHED));
    super->size = BIG(64, super->bytes + AT_BLOCKS) * BIG(32, super->bytes + AT_BLOCK_SIZE);
    memcpy(super->uuid, super->bytes + AT_UUID, UUID_SIZE);
}

static void set_label(Superblock *super, const char *label) {
    memset(super->bytes + AT_LABEL, 0, LABEL_SIZE);
    memcpy(super->bytes + AT_LABEL, label, strnlen(label, LABEL_SIZE));
    if (has_checksums(super))
        memcpy(super->bytes + AT_CHECKSUM, &(uint32_t){ htole32(checksum(super)) }, 4);
}

static uint64_t group_size(const Superblock *super) {
    return BIG(32, super->bytes + AT_GROUP_BLOCKS) * BIG(32, super->bytes + AT_BLOCK_SIZE);
}

static void list_spares(const Superblock *primary, Offsets *out) {
    for (uint64_t group = 1; group < BIG(32, primary->bytes + AT_GROUPS); group++)
        *APPEND(out) = group * group_size(primary);
}

static void guess_spares(const Superblock *remains, uint64_t disk_size, Offsets *out) {
    uint64_t quarter = howmany(disk_size / DEFAULT_BLOCK_SIZE, DEFAULT_GROUPS) * DEFAULT_BLOCK_SIZE;

    *APPEND(out) = MIN(quarter, LARGEST_GROUP);

    /* Growth keeps the groups' first size, which the free-space header in the next sector also records. */
    if (remains && !memcmp(remains->bytes + LOG_SECTOR, "XAGF", 4))
        *APPEND(out) = BIG(32, remains->bytes + LOG_SECTOR + AT_FREE_SPACE_BLOCKS) * DEFAULT_BLOCK_SIZE;
}

/* The superblock keeps no trace of a mount, but the log does: mkfs leaves one record, at its very start.
 * A record is at most 256 KiB long, so any other shows within the first MiB. */
static int was_mounted(int fd, const Superblock *primary, Error *err) {
    uint64_t start = BIG(64, primary->bytes + AT_LOG_START), bits = MIN(primary->bytes[AT_GROUP_BITS], 32);
    uint64_t block = start & (((uint64_t) 1 << bits) - 1);
    uint64_t offset = (start >> bits) * group_size(primary) + block * BIG(32, primary->bytes + AT_BLOCK_SIZE);

    if (primary->bytes[AT_IN_PROGRESS])
        return 0;
    if (start == 0)
        return 1; /* the log is on another device, so this is not our work */

    auto_free uint8_t *log = xcalloc(1, MIB);
    int r = disk_read_at(fd, offset, log, MIB, err);
    for (size_t at = LOG_SECTOR; r == 0 && at < MIB; at += LOG_SECTOR)
        r = BIG(32, log + at) == RECORD_MAGIC && !memcmp(log + at + AT_RECORD_UUID, primary->uuid, UUID_SIZE);
    return r;
}

static int make(const char *node, const TopDirectory *top, const StrList *options, Error *err) {
    auto_free char *uid = str_printf("write core.uid %u", top->uid);
    auto_free char *gid = str_printf("write core.gid %u", top->gid);
    auto_free char *mode = str_printf("write core.mode 0%o", S_IFDIR | top->mode);
    const char *mkfs[] = { "-q", "-f", "-K", "-L", LABEL_UNFINISHED, node, NULL };
    const char *edit[] = { "xfs_db", "-x", "-c", "sb 0", "-c", "addr rootino", "-c",
                           uid,      "-c", gid,  "-c",   mode, node,           NULL };
    bool as_made = top->uid == 0 && top->gid == 0 && top->mode == 0755;

    int r = run_with_options("mkfs.xfs", options, mkfs, err);
    return r < 0 || as_made ? r : process_check(&(Command){ .argv = edit }, err);
}

static int read_geometry(int top_fd, Geometry *geometry, Error *err) {
    if (ioctl(top_fd, XFS_IOC_FSGEOMETRY_V1, geometry) < 0)
        return error_errno(err, "cannot read the file system's geometry");
    return geometry->block_size ? 0 : error_set(err, -EIO, "the file system has no block size");
}

static int measure(UNUSED int device_fd, int top_fd, uint64_t *ret_size, Error *err) {
    Geometry geometry = { 0 };

    int r = read_geometry(top_fd, &geometry, err);
    *ret_size = geometry.blocks * geometry.block_size;
    return r;
}

static int grow(int top_fd, uint64_t size, Error *err) {
    Geometry geometry = { 0 };

    int r = read_geometry(top_fd, &geometry, err);
    if (r < 0)
        return r;

    Growth growth = { .blocks = size / geometry.block_size, .inode_percent = geometry.inode_percent };
    return ioctl(top_fd, XFS_IOC_FSGROWFSDATA, &growth) < 0 ? error_errno(err, "the kernel refused") : 0;
}

const FilesystemOps xfs_ops = {
    .name = "xfs",
    /* A volume made from a snapshot has its original's UUID. Disks are told apart before they get here. */
    .mount_option = "nouuid",
    .label_max = LABEL_SIZE,
    .reserved_flags = "LNVp",
    .parse = parse,
    .set_label = set_label,
    .list_spares = list_spares,
    .guess_spares = guess_spares,
    .was_mounted = was_mounted,
    .make = make,
    .measure = measure,
    .grow = grow,
};
