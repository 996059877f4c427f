#include "volume/disk/mark.h"

#include <inttypes.h>

#include "base/strings.h"

/* Both mkfs programs clear the last 128 KiB. ext4 can put metadata anywhere, so its mark is there twice. */
static const struct {
    MarkKind kind;
    uint64_t before_end;
} places[] = {
    { MARK_FILESYSTEM, 256 * KIB },
    { MARK_FILESYSTEM, 768 * KIB },
};

static uint64_t offset_of(size_t place, uint64_t size) {
    return size / BLOCK * BLOCK - places[place].before_end;
}

/* With the size, a mark that shows through from a device built on this one does not count. */
static char *heading(uint64_t size) {
    return str_printf("muster is preparing this device\nsize=%" PRIu64 "\nuuid=", size);
}

int mark_write(int fd, MarkKind kind, const char *uuid, Error *err) {
    char block[BLOCK] = "";
    uint64_t size = 0;

    int r = disk_size(fd, &size, err);
    auto_free char *text = heading(size);
    STR_FORMAT(block, "%s%s", text, uuid);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(places); i++)
        if (places[i].kind == kind)
            r = disk_write_at(fd, offset_of(i, size), block, sizeof(block), err);
    return r < 0 ? r : disk_flush(fd, err);
}

/* 1 if that place holds a mark. */
static int read_place(int fd, size_t place, uint64_t *ret_offset, char uuid[64], Error *err) {
    char sector[SECTOR + 1] = "";
    uint64_t size = 0;

    int r = disk_size(fd, &size, err);
    *ret_offset = offset_of(place, size);
    if (r >= 0)
        r = disk_read_at(fd, *ret_offset, sector, SECTOR, err);

    auto_free char *text = heading(size);
    if (r < 0 || !str_after(sector, text))
        return r;
    str_copy(uuid, 64, str_after(sector, text));
    return 1;
}

int mark_find(int fd, char uuid[64], Error *err) {
    uint64_t offset = 0;
    int r = 0;

    for (size_t i = 0; r == 0 && i < ELEMENTS(places); i++)
        r = read_place(fd, i, &offset, uuid, err);
    return r;
}

int mark_erase(int fd, Error *err) {
    uint64_t offset = 0;
    char uuid[64];

    int r = disk_flush(fd, err);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(places); i++)
        if ((r = read_place(fd, i, &offset, uuid, err)) > 0)
            r = disk_zero(fd, offset, BLOCK, err);
    return r < 0 ? r : disk_flush(fd, err);
}
