/* FAT12, FAT16 and FAT32, with long names. */
#include "cloud/drive/medium.h"

enum {
    BOOT_SECTOR = 512,
    FIRST_CLUSTER = 2,
    FAT12_CLUSTERS_MAX = 4084,

    /* In the boot sector. */
    AT_SECTOR_SIZE = 11,
    AT_CLUSTER_SECTORS = 13,
    AT_RESERVED_SECTORS = 14,
    AT_TABLE_COUNT = 16,
    AT_ROOT_SLOTS = 17,
    AT_SECTORS_16 = 19,
    AT_TABLE_SECTORS_16 = 22,
    AT_SECTORS_32 = 32,
    AT_TABLE_SECTORS_32 = 36,
    AT_ROOT_CLUSTER = 44,

    /* In a directory's slot. */
    SLOT = 32,
    AT_ATTRIBUTES = 11,
    AT_CLUSTER_HIGH = 20,
    AT_CLUSTER_LOW = 26,
    AT_SIZE = 28,
    DELETED = 0xe5,
    IS_LABEL = 0x08,
    IS_LONG_NAME = 0x0f,
    IS_DIRECTORY = 0x10,
    PIECE_NUMBER = 0x1f,
    PIECE_SIZE = 13,
};

typedef struct Fat {
    int fd;
    unsigned bits;
    uint64_t table, root, data; /* offsets */
    uint32_t cluster_size, clusters, root_cluster;
} Fat;

typedef struct Entry {
    uint32_t cluster, size;
    bool is_directory;
} Entry;

static int read_geometry(Fat *fat, Error *err) {
    auto_buffer Buffer sector = { 0 };

    int r = medium_read(fat->fd, 0, BOOT_SECTOR, &sector, err);
    if (r < 0)
        return r;

    const uint8_t *boot = (const uint8_t *) sector.data;
    uint64_t unit = little16(boot + AT_SECTOR_SIZE), small_table = little16(boot + AT_TABLE_SECTORS_16);
    uint64_t end = unit * (little16(boot + AT_SECTORS_16) ?: little32(boot + AT_SECTORS_32));
    if (unit < BOOT_SECTOR || boot[AT_CLUSTER_SECTORS] == 0)
        return error_damaged(err, "its boot sector makes no sense");

    fat->cluster_size = (uint32_t) unit * boot[AT_CLUSTER_SECTORS];
    fat->table = unit * little16(boot + AT_RESERVED_SECTORS);
    fat->root =
        fat->table + unit * boot[AT_TABLE_COUNT] * (small_table ?: little32(boot + AT_TABLE_SECTORS_32));
    fat->data = fat->root + roundup((uint64_t) little16(boot + AT_ROOT_SLOTS) * SLOT, unit);
    if (end <= fat->data)
        return error_damaged(err, "its boot sector makes no sense");

    fat->clusters = (uint32_t) ((end - fat->data) / fat->cluster_size);
    fat->bits = !small_table ? 32 : fat->clusters > FAT12_CLUSTERS_MAX ? 16 : 12;
    fat->root_cluster = little32(boot + AT_ROOT_CLUSTER);
    return 0;
}

/* 1 with the next cluster in *cluster, or 0 at the chain's end. */
static int follow(const Fat *fat, uint32_t *cluster, Error *err) {
    auto_buffer Buffer link = { 0 };
    uint64_t bit = (uint64_t) *cluster * fat->bits;
    uint32_t mask = (1U << MIN(fat->bits, 28)) - 1;

    int r = medium_read(fat->fd, fat->table + bit / 8, sizeof(uint32_t), &link, err);
    if (r < 0)
        return r;
    *cluster = little32((const uint8_t *) link.data) >> bit % 8 & mask;
    return *cluster < mask - 7;
}

/* Reads to the chain's end, but no more than `most` bytes. 1 if the chain goes on beyond them. */
static int read_chain(const Fat *fat, uint32_t cluster, size_t most, Buffer *out, Error *err) {
    int r = 1;

    while (r > 0 && out->size < most) {
        if (cluster < FIRST_CLUSTER || cluster - FIRST_CLUSTER >= fat->clusters)
            return error_damaged(err, "a chain of clusters is broken");
        r = medium_read(fat->fd, fat->data + (uint64_t) (cluster - FIRST_CLUSTER) * fat->cluster_size,
                        MIN(fat->cluster_size, most - out->size), out, err);
        if (r >= 0)
            r = follow(fat, &cluster, err);
    }
    return r;
}

static void add_piece(const uint8_t *slot, char *name) {
    static const uint8_t places[PIECE_SIZE] = { 1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30 };
    size_t number = slot[0] & PIECE_NUMBER;

    for (size_t i = 0; number > 0 && i < PIECE_SIZE; i++)
        name[(number - 1) * PIECE_SIZE + i] = ascii_or_mark(little16(slot + places[i]));
}

static bool has_short_name(const uint8_t *slot, const char *name) {
    const char *dot = strchrnul(name, '.');
    auto_free char *padded = str_printf("%-8.*s%-3s", (int) (dot - name), name, *dot ? dot + 1 : "");

    return strlen(padded) == AT_ATTRIBUTES && strncasecmp(padded, (const char *) slot, AT_ATTRIBUTES) == 0;
}

static bool find_entry(const Fat *fat, const Buffer *slots, const char *name, Entry *ret) {
    char long_name[PIECE_NUMBER * PIECE_SIZE + 1] = "";

    for (size_t at = 0; at + SLOT <= slots->size && slots->data[at]; at += SLOT) {
        const uint8_t *slot = (const uint8_t *) slots->data + at;
        if (slot[0] != DELETED && slot[AT_ATTRIBUTES] == IS_LONG_NAME) {
            add_piece(slot, long_name);
            continue;
        }
        if (slot[0] != DELETED && !(slot[AT_ATTRIBUTES] & IS_LABEL) &&
            (strcasecmp(long_name, name) == 0 || has_short_name(slot, name))) {
            uint32_t high = fat->bits == 32 ? little16(slot + AT_CLUSTER_HIGH) : 0;
            *ret = (Entry){ high << 16 | little16(slot + AT_CLUSTER_LOW), little32(slot + AT_SIZE),
                            slot[AT_ATTRIBUTES] & IS_DIRECTORY };
            return true;
        }
        memset(long_name, 0, sizeof(long_name));
    }
    return false;
}

/* Replaces a directory's entry with that of the name in it. Cluster 0 stands for the root. */
static int descend(const Fat *fat, const char *name, Entry *entry, Error *err) {
    auto_buffer Buffer slots = { 0 };

    if (!entry->is_directory)
        return error_no_file(err);

    int r = entry->cluster == 0 && fat->bits != 32
                ? medium_read(fat->fd, fat->root, fat->data - fat->root, &slots, err)
                : read_chain(fat, entry->cluster ?: fat->root_cluster, DIRECTORY_SIZE_MAX, &slots, err);
    if (r != 0)
        return r < 0 ? r : error_directory_too_large(err);
    return find_entry(fat, &slots, name, entry) ? 0 : error_no_file(err);
}

int fat_read_file(int fd, const StrList *names, size_t limit, Buffer *out, Error *err) {
    auto_buffer Buffer content = { 0 };
    Entry entry = { .is_directory = true };
    Fat fat = { .fd = fd };

    int r = read_geometry(&fat, err);
    for (size_t i = 0; r >= 0 && i < names->count; i++)
        r = descend(&fat, names->items[i], &entry, err);
    if (r < 0)
        return r;
    if (entry.is_directory)
        return error_permanent(err, -EINVAL, "it is a directory; make it a plain file");
    if (entry.size > limit)
        return error_file_too_large(err, limit);
    if (entry.size == 0)
        return 0;

    r = read_chain(&fat, entry.cluster, entry.size, &content, err);
    if (r < 0)
        return r;
    if (r > 0 || content.size != entry.size)
        return error_damaged(err, "the file's size does not match its chain of clusters");
    buffer_add(out, content.data, content.size);
    return 0;
}
