#include "volume/fs/ntfs.h"

#include <strings.h>

#include "volume/fs/ops.h"

/* Offsets in the boot sector, in a file record, in an attribute, and in the value of a name. */
enum {
    AT_SECTOR_SIZE = 11,
    AT_CLUSTER_SECTORS = 13,
    AT_TABLE_CLUSTER = 48,
    AT_RECORD_SIZE = 64,

    AT_ATTRIBUTES = 20,
    AT_FLAGS = 22,

    AT_LENGTH = 4,
    AT_VALUE = 20,
    AT_DATA_SIZE = 48,

    AT_NAME_LENGTH = 64,
    AT_NAME_SPACE = 65,
    AT_NAME = 66,
};

enum {
    RECORD_MAX = 4096,
    RECORDS_MAX = 256, /* a new table has no more, and lies in one piece */
    SYSTEM_RECORDS = 16,
    TOP_DIRECTORY = 5,
    IN_USE = 1,
    DOS_NAME = 2,
    ATTRIBUTE_NAME = 0x30,
    ATTRIBUTE_DATA = 0x80,
};

/* With room behind it for whatever the 16-bit offsets in a record can reach. */
typedef struct Record {
    uint8_t bytes[RECORD_MAX + 0x10000 + KIB];
    size_t size;
} Record;

static const uint8_t *next_attribute(const Record *record, const uint8_t *after, uint64_t type) {
    size_t at = after ? (size_t) (after - record->bytes) + LITTLE(32, after + AT_LENGTH)
                      : LITTLE(16, record->bytes + AT_ATTRIBUTES);

    for (size_t length = 0; at < record->size && LITTLE(32, record->bytes + at) <= type &&
                            (length = LITTLE(32, record->bytes + at + AT_LENGTH)) > 0;
         at += length)
        if (LITTLE(32, record->bytes + at) == type)
            return record->bytes + at;
    return NULL;
}

static bool is_expected_name(const uint8_t *value) {
    char name[256] = "";

    for (size_t i = 0; i < value[AT_NAME_LENGTH]; i++)
        name[i] = (char) (LITTLE(16, value + AT_NAME + 2 * i) - 1 < 0x7f ? value[AT_NAME + 2 * i] : '?');
    return LITTLE(32, value) != TOP_DIRECTORY || value[AT_NAME_SPACE] == DOS_NAME ||
           !strcasecmp(name, "System Volume Information") || !strcasecmp(name, "DATALOSS_WARNING_README.txt");
}

static bool read_record(int fd, uint64_t table, uint64_t number, Record *record) {
    return disk_read_at(fd, table + number * record->size, record->bytes, record->size, &(Error){ 0 }) >= 0;
}

bool ntfs_is_empty(int fd, uint64_t offset) {
    static Record record;
    uint8_t boot[SECTOR];

    if (disk_read_at(fd, offset, boot, sizeof(boot), &(Error){ 0 }) < 0 ||
        memcmp(boot + 3, "NTFS    ", 8) != 0)
        return false;

    /* A record's size is in clusters, or if negative a power of two. */
    uint64_t cluster = LITTLE(16, boot + AT_SECTOR_SIZE) * boot[AT_CLUSTER_SECTORS];
    uint64_t table = offset + LITTLE(64, boot + AT_TABLE_CLUSTER) * cluster;
    record.size = boot[AT_RECORD_SIZE] > 0xf0 ? (size_t) 1 << (256 - boot[AT_RECORD_SIZE])
                                              : boot[AT_RECORD_SIZE] * cluster;
    if (record.size < SECTOR || record.size > RECORD_MAX || !read_record(fd, table, 0, &record))
        return false;

    const uint8_t *data = next_attribute(&record, NULL, ATTRIBUTE_DATA);
    uint64_t count = data ? LITTLE(64, data + AT_DATA_SIZE) / record.size : 0;
    if (count < SYSTEM_RECORDS || count > RECORDS_MAX)
        return false;
    for (uint64_t number = SYSTEM_RECORDS; number < count; number++) {
        if (!read_record(fd, table, number, &record))
            return false;
        if (LITTLE(32, record.bytes) == 0)
            continue;
        if (memcmp(record.bytes, "FILE", 4) != 0)
            return false;
        if (!(record.bytes[AT_FLAGS] & IN_USE))
            continue;
        for (const uint8_t *name = NULL; (name = next_attribute(&record, name, ATTRIBUTE_NAME));)
            if (!is_expected_name(name + LITTLE(16, name + AT_VALUE)))
                return false;
    }
    return true;
}
