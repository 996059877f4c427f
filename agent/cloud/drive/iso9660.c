/* ECMA-119. Tools keep long names in Rock Ridge entries, in a Joliet tree or in both, so all are searched. */
#include "cloud/drive/medium.h"

enum {
    SECTOR = 2048,
    FIRST_DESCRIPTOR = 16,
    DESCRIPTORS_MAX = 16,

    /* In a volume descriptor. */
    TYPE_PRIMARY = 1,
    TYPE_SUPPLEMENTARY = 2,
    TYPE_LAST = 255,
    AT_ESCAPES = 88,
    AT_BLOCK_SIZE = 128,
    AT_ROOT = 156,

    /* In a directory record. */
    AT_ATTRIBUTE_BLOCKS = 1,
    AT_BLOCK = 2,
    AT_SIZE = 10,
    AT_FLAGS = 25,
    AT_NAME_SIZE = 32,
    AT_NAME = 33,
    FLAG_DIRECTORY = 0x02,
    FLAG_CONTINUED = 0x80,
};

typedef struct Entry {
    char name[256];
    uint64_t offset;
    uint32_t size;
    bool is_directory;
    bool is_indirect; /* a link, or compressed, or in pieces: its extent is not its content */
} Entry;

static void read_rock_ridge(const uint8_t *field, const uint8_t *end, Entry *entry) {
    for (; end - field >= 5 && field[2] >= 4 && field[2] <= end - field; field += field[2])
        if (memcmp(field, "NM", 2) == 0 && field[2] > 5)
            STR_FORMAT(entry->name, "%.*s", field[2] - 5, (const char *) field + 5);
        else if (memcmp(field, "SL", 2) == 0 || memcmp(field, "ZF", 2) == 0)
            entry->is_indirect = true;
}

static Entry entry_without_name(const uint8_t *record) {
    return (Entry){
        .offset = ((uint64_t) little32(record + AT_BLOCK) + record[AT_ATTRIBUTE_BLOCKS]) * SECTOR,
        .size = little32(record + AT_SIZE),
        .is_directory = record[AT_FLAGS] & FLAG_DIRECTORY,
        .is_indirect = record[AT_FLAGS] & FLAG_CONTINUED,
    };
}

static Entry entry_of(const uint8_t *record, bool joliet) {
    Entry entry = entry_without_name(record);
    const uint8_t *name = record + AT_NAME;
    size_t size = record[AT_NAME_SIZE], width = joliet ? 2 : 1;

    for (size_t i = 0; i + width <= size; i += width)
        entry.name[i / width] = ascii_or_mark(joliet ? (uint32_t) name[i] << 8 | name[i + 1] : name[i]);

    /* "NAME.;1" */
    entry.name[strcspn(entry.name, ";")] = '\0';
    if (str_ends_with(entry.name, "."))
        entry.name[strlen(entry.name) - 1] = '\0';
    if (!joliet)
        read_rock_ridge(name + (size | 1), record + record[0], &entry);
    return entry;
}

/* Replaces a directory's entry with that of the name in it. */
static int descend(int fd, bool joliet, const char *name, Entry *entry, Error *err) {
    auto_buffer Buffer records = { 0 };

    if (entry->is_indirect)
        return 0;
    if (!entry->is_directory)
        return error_no_file(err);
    if (entry->size > DIRECTORY_SIZE_MAX)
        return error_directory_too_large(err);
    if (entry->size == 0)
        return error_damaged(err, "a directory has an impossible size");

    int r = medium_read(fd, entry->offset, entry->size, &records, err);
    if (r < 0)
        return r;
    if (!records.data[0])
        return error_damaged(err, "a directory is blank");

    for (size_t at = 0; at < records.size;) {
        const uint8_t *record = (const uint8_t *) records.data + at;
        if (record[0] == 0) { /* no record crosses into the next sector */
            at += SECTOR - at % SECTOR;
            continue;
        }
        if (record[0] <= AT_NAME || record[0] > records.size - at ||
            AT_NAME + record[AT_NAME_SIZE] > record[0])
            return error_damaged(err, "a directory record has an impossible size");

        *entry = entry_of(record, joliet);
        if (strcasecmp(entry->name, name) == 0)
            return 0;
        at += record[0];
    }
    return error_no_file(err);
}

static int read_from_tree(int fd, const uint8_t *descriptor, const StrList *names, size_t limit, Buffer *out,
                          Error *err) {
    Entry entry = entry_without_name(descriptor + AT_ROOT);

    if (little16(descriptor + AT_BLOCK_SIZE) != SECTOR || !entry.is_directory)
        return error_damaged(err, "a volume descriptor makes no sense");
    FOR_EACH (name, names) {
        int r = descend(fd, descriptor[0] == TYPE_SUPPLEMENTARY, *name, &entry, err);
        if (r < 0)
            return r;
    }
    if (entry.is_indirect || entry.is_directory)
        return error_permanent(err, -EINVAL, "it is a link, a directory or compressed; make it a plain file");
    if (entry.size > limit)
        return error_file_too_large(err, limit);
    return medium_read(fd, entry.offset, entry.size, out, err);
}

int iso9660_read_file(int fd, const StrList *names, size_t limit, Buffer *out, Error *err) {
    int r = error_damaged(err, "it has no volume descriptor");

    for (uint64_t i = 0; i < DESCRIPTORS_MAX; i++) {
        auto_buffer Buffer sector = { 0 };
        int got = medium_read(fd, (FIRST_DESCRIPTOR + i) * SECTOR, SECTOR, &sector, err);
        if (got < 0)
            return got;

        const uint8_t *descriptor = (const uint8_t *) sector.data;
        if (descriptor[0] == TYPE_LAST || memcmp(descriptor + 1, "CD001", 5) != 0)
            break;

        bool joliet = descriptor[0] == TYPE_SUPPLEMENTARY && memcmp(descriptor + AT_ESCAPES, "%/", 2) == 0;
        if ((descriptor[0] == TYPE_PRIMARY || joliet) &&
            (r = read_from_tree(fd, descriptor, names, limit, out, err)) != -ENOENT)
            break;
    }
    return r;
}
