#include "volume/probe.h"

#include <blkid.h>
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "volume/disk/mark.h"
#include "volume/disk/sample.h"
#include "volume/fs/registry.h"

enum {
    BLKID_FOUND = 0,
    BLKID_NOTHING = 1,
    BLKID_CONFLICT = -2
};

DEFINE_CLEANUP(blkid_probe, blkid_free_probe)

#define FOUND(content, content_kind, ...)                                                                    \
    ((content)->kind = (content_kind), STR_FORMAT((content)->description, __VA_ARGS__), 0)

/* Things that people write straight to a disk, or name by mistake, and that libblkid does not look for. */
static const struct {
    size_t offset;
    const char *magic, *description;
} file_signatures[] = {
    { 0, "QFI\xfb", "a qcow image" },
    { 0, "KDMV", "a VMDK image" },
    { 0, "vhdxfile", "a VHDX image" },
    { 0, "conectix", "a VHD image" },
    { 0, "\x1f\x8b\x08", "gzip data" },
    { 0, "\x28\xb5\x2f\xfd", "zstd data" },
    { 0, "\3757zXZ", "xz data" },
    { 0, "PK\3\4", "a zip archive" },
    { 257, "ustar", "a tar archive" },
    { 0, "\177ELF", "a program" },
    { 0, "SQLite format", "a database" },
    { 16, "\xed\xda\x0c\xed", "a bbolt database" },
    { 32, "ORCLDISK", "an Oracle ASM disk" },
};

static const char *describe_start(const uint8_t *start) {
    size_t text = 0;

    for (size_t i = 0; i < ELEMENTS(file_signatures); i++)
        if (!memcmp(start + file_signatures[i].offset, file_signatures[i].magic,
                    strlen(file_signatures[i].magic)))
            return file_signatures[i].description;
    while (text < SECTOR && (isprint(start[text]) || isspace(start[text])))
        text++;
    return text == SECTOR ? "text" : NULL;
}

static const char *value_of(blkid_probe probe, const char *name) {
    const char *value = NULL;

    return blkid_probe_lookup_value(probe, name, &value, NULL) == 0 ? value : NULL;
}

static int describe_table(blkid_probe probe, const char *table, Content *content) {
    auto_free char *kind = str_dup(table); /* the next call drops the probe's values */
    blkid_partlist list = blkid_probe_get_partitions(probe);
    int count = list ? blkid_partlist_numof_partitions(list) : 0;
    auto_buffer Buffer numbers = { 0 };

    for (int i = 0; i < count; i++) {
        blkid_partition partition = blkid_partlist_get_partition(list, i);
        buffer_printf(&numbers, "%s%d",
                      i > 0       ? ", "
                      : count > 1 ? " with partitions "
                                  : " with partition ",
                      blkid_partition_get_partno(partition));
        content->only_partition = count == 1 ? (uint64_t) blkid_partition_get_start(partition) * SECTOR : 0;
    }
    return FOUND(content, CONTENT_OTHER, "a %s partition table%.200s%s%s", kind, buffer_text(&numbers),
                 content->type[0] ? " and " : "", content->type);
}

static int ask_blkid(int fd, Content *content, Error *err) {
    CLEANUP(blkid_free_probep) blkid_probe probe = must(blkid_new_probe());

    if (blkid_probe_set_device(probe, fd, 0, 0) < 0 || blkid_probe_enable_superblocks(probe, true) < 0 ||
        blkid_probe_set_superblocks_flags(probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_USAGE | BLKID_SUBLKS_LABEL |
                                                     BLKID_SUBLKS_UUID | BLKID_SUBLKS_BADCSUM) < 0 ||
        blkid_probe_enable_partitions(probe, true) < 0 ||
        blkid_probe_set_partitions_flags(probe, BLKID_PARTS_FORCE_GPT) < 0)
        return error_set(err, -EIO, "libblkid cannot examine it");

    int r = blkid_do_safeprobe(probe);
    if (r == BLKID_NOTHING)
        return FOUND(content, CONTENT_UNRECOGNISED, "no signature");
    if (r == BLKID_CONFLICT)
        return FOUND(content, CONTENT_OTHER, "conflicting signatures (wipefs lists them)");
    if (r != BLKID_FOUND)
        return error_set(err, -EIO, "libblkid could not read it");

    const char *type = value_of(probe, "TYPE"), *table = value_of(probe, "PTTYPE");
    STR_COPY(content->type, type);
    STR_COPY(content->label, value_of(probe, "LABEL"));
    STR_COPY(content->uuid, value_of(probe, "UUID"));
    content->has_table = table != NULL;
    if (table)
        return describe_table(probe, table, content);
    if (value_of(probe, "SBBADCSUM"))
        return FOUND(content, CONTENT_OTHER, "%s with a bad superblock checksum", content->type);
    if (!str_eq(value_of(probe, "USAGE"), "filesystem"))
        return FOUND(content, CONTENT_SIGNATURE, "a %s signature", content->type);
    return FOUND(content, CONTENT_FILESYSTEM, "a file system of type %s", content->type);
}

/* A layer is unfinished while the mark of its creation, which names its UUID, is still there. */
static int read_signature(int fd, Content *content, Error *err) {
    char uuid[64];

    int r = ask_blkid(fd, content, err);
    if (r < 0 || content->kind != CONTENT_SIGNATURE || !content->uuid[0] ||
        blkid_get_dev_size(fd) < (blkid_loff_t) (2 * SAMPLE_EDGE))
        return r;
    r = mark_find(fd, uuid, err);
    return r > 0 && str_eq(uuid, content->uuid)
               ? FOUND(content, CONTENT_UNFINISHED, "an unfinished %s signature", content->type)
               : MIN(r, 0);
}

/* libblkid cannot tell an unfinished mkfs, and only its newer versions verify checksums. */
static int examine_superblock(const FilesystemOps *ops, int fd, bool alone, Content *content, Error *err) {
    Superblock primary;

    int r = superblock_read(ops, fd, ops->primary_offset, &primary, err);
    if (r < 0 || !primary.has_magic)
        return r;
    if (primary.labelled_unfinished && alone) {
        r = ops->was_mounted(fd, &primary, err);
        if (r <= 0)
            return r < 0 ? r : FOUND(content, CONTENT_UNFINISHED, "an unfinished %s file system", ops->name);
    }
    if (!primary.checksum_ok)
        return FOUND(content, CONTENT_OTHER, "%s with a bad superblock checksum", ops->name);
    if (content->kind == CONTENT_UNRECOGNISED)
        return FOUND(content, CONTENT_OTHER, "a damaged %s superblock", ops->name);
    return 0;
}

/* A file system whose start was overwritten can still be repaired from a spare superblock. One that wipefs
 * erased has lost only its magic number, and stays unrecognised. 1 if what is there is the start of a mkfs.
 */
static int examine_spares(const FilesystemOps *ops, int fd, uint64_t size, Content *content, Error *err) {
    Offsets offsets = { 0 };
    Superblock primary, spare;
    bool begun = false, finished = false;

    int r = superblock_read(ops, fd, ops->primary_offset, &primary, err);
    ops->guess_spares(r < 0 ? NULL : &primary, size, &offsets);
    FOR_EACH (offset, &offsets) {
        if (r < 0 || *offset + SUPERBLOCK_MAX > size ||
            (r = superblock_read(ops, fd, *offset, &spare, err)) < 0 || !spare.has_magic)
            continue;
        begun = begun || spare.labelled_unfinished;
        finished = finished || !spare.labelled_unfinished;
        if (!spare.labelled_unfinished && memcmp(spare.uuid, primary.uuid, UUID_SIZE) != 0)
            r = FOUND(content, CONTENT_OTHER,
                      "the remains of a file system of type %s, which may be repairable", ops->name);
    }
    free(offsets.items);
    return r < 0 ? r : begun && !finished;
}

static int examine_without_signature(int fd, uint64_t size, const uint8_t *edges, Content *content,
                                     Error *err) {
    Texture texture = TEXTURE_DATA;
    uint64_t offset = 0;
    char uuid[64];

    int r = mark_find(fd, uuid, err);
    bool marked = r > 0, begun = marked;
    for (const FilesystemOps *const *ops = filesystems; r >= 0 && *ops; ops++) {
        r = examine_spares(*ops, fd, size, content, err);
        begun = begun || r > 0;
    }
    if (r < 0 || content->kind != CONTENT_UNRECOGNISED)
        return r;
    if (describe_start(edges))
        return FOUND(content, CONTENT_OTHER, "%s", describe_start(edges));

    /* Data in the first sector is the work of someone who came after the interruption. */
    if (begun &&
        (sector_texture(edges) != TEXTURE_DATA || !memcmp(edges, MARK_HEADING, strlen(MARK_HEADING))))
        return FOUND(content, CONTENT_UNFINISHED,
                     marked ? "only what muster has begun" : "the start of a format that was cut short");

    r = sample_disk(fd, size, edges, &texture, &offset, err);
    if (r < 0)
        return r;
    if (texture == TEXTURE_UNIFORM)
        return FOUND(content, CONTENT_BLANK, "nothing");
    if (texture == TEXTURE_NOISE)
        return FOUND(content, CONTENT_NOISE, "noise throughout, as encrypted data does");
    return FOUND(content, CONTENT_UNRECOGNISED, "data of no known format, at byte %" PRIu64, offset);
}

static int examine(int fd, Content *content, Error *err) {
    auto_free uint8_t *edges = xcalloc(2, SAMPLE_EDGE);
    uint64_t size = 0;

    /* Some of libblkid's probers take a failed read for an absent signature, so read where they look. */
    int r = disk_size(fd, &size, err);
    uint64_t edge = MIN(size, SAMPLE_EDGE);
    if (r >= 0)
        r = disk_read_at(fd, size - edge, edges + SAMPLE_EDGE, edge, err);
    if (r >= 0)
        r = disk_read_at(fd, 0, edges, edge, err);
    if (r >= 0)
        r = read_signature(fd, content, err);
    if (r < 0)
        return r;

    bool silent = content->kind == CONTENT_UNRECOGNISED;
    if (size < 2 * SAMPLE_EDGE)
        return silent ? FOUND(content, CONTENT_OTHER, "less than 2 MiB") : 0;
    for (const FilesystemOps *const *ops = filesystems; r >= 0 && *ops; ops++)
        if (silent || str_eq(content->type, (*ops)->name))
            r = examine_superblock(*ops, fd, !silent && !content->has_table, content, err);
    return r >= 0 && content->kind == CONTENT_UNRECOGNISED
               ? examine_without_signature(fd, size, edges, content, err)
               : r;
}

static void probe_by(int (*look)(int, Content *, Error *), int fd, Content *content) {
    Error err;

    *content = (Content){ 0 };
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    if (look(fd, content, &err) < 0) {
        *content = (Content){ .kind = CONTENT_UNREADABLE };
        STR_COPY(content->description, err.text);
    }
}

void probe_content(int fd, Content *content) {
    probe_by(examine, fd, content);
}

void probe_signature(int fd, Content *content) {
    probe_by(read_signature, fd, content);
}

void probe_node(const char *node, Content *content) {
    auto_fd int fd = open(node, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    *content = (Content){ .kind = CONTENT_UNREADABLE };
    if (fd < 0)
        STR_COPY(content->description, strerror(errno));
    else
        probe_content(fd, content);
}

void disks_read_labels(Disks *disks) {
    FOR_EACH (disk, disks) {
        auto_fd int fd = disk->size > 0 ? open(disk->node, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
        Content content = { 0 };
        Error ignored;

        if (fd >= 0 && ask_blkid(fd, &content, &ignored) >= 0 && content.label[0])
            str_replace(&disk->label, content.label);
    }
}
