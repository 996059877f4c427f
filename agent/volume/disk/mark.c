#include "volume/disk/mark.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/random.h"
#include "base/strings.h"
#include "volume/disk/sample.h"

/* Both mkfs programs clear the last 128 KiB. ext4 can put metadata anywhere, so its mark is there twice. An
 * array leaves the first block of its members unused. Marks with a UUID come first. */
static const struct {
    MarkKind kind;
    uint64_t before_end;
} places[] = {
    { MARK_ARRAY, 0 },
    { MARK_LUKS, 384 * KIB },
    { MARK_FILESYSTEM, 256 * KIB },
    { MARK_FILESYSTEM, 768 * KIB },
};

static uint64_t offset_of(size_t place, uint64_t size) {
    return places[place].before_end ? size / BLOCK * BLOCK - places[place].before_end : 0;
}

/* With the size, a mark that shows through from a device built on this one does not count. */
static char *heading(uint64_t size) {
    return str_printf(MARK_HEADING "size=%" PRIu64 "\nuuid=", size);
}

int mark_write(int fd, MarkKind kind, const char *uuid, Error *err) {
    char block[BLOCK] = "";
    uint8_t first[SECTOR];
    uint64_t size = 0;

    int r = disk_size(fd, &size, err);
    if (r >= 0)
        r = disk_read_at(fd, 0, first, SECTOR, err);

    auto_free char *text = heading(size);
    STR_FORMAT(block, "%s%s", text, uuid);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(places); i++)
        if (places[i].kind == kind)
            r = disk_write_at(fd, offset_of(i, size), block, sizeof(block), err);
    if (r >= 0)
        r = disk_flush(fd, err);
    if (r < 0 || sector_texture(first) != TEXTURE_DATA)
        return r;

    r = disk_zero_ends(fd, kind == MARK_ARRAY ? BLOCK : 0, err);
    (void) ioctl(fd, BLKRRPART); /* fails for what cannot have partitions */
    return r;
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

    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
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

int mark_write_node(const char *node, MarkKind kind, const char *uuid, Error *err) {
    auto_fd int fd = open(node, O_RDWR | O_CLOEXEC);

    int r = fd < 0 ? error_errno(err, "cannot open it") : mark_write(fd, kind, uuid, err);
    return r < 0 ? error_wrap(err, r, "%s", node) : 0;
}

int mark_erase_node(const char *node, Error *err) {
    auto_fd int fd = open(node, O_RDWR | O_CLOEXEC);

    int r = fd < 0 ? error_errno(err, "cannot open it") : mark_erase(fd, err);
    return r < 0 ? error_wrap(err, r, "%s", node) : 0;
}

void mark_new_uuid(char uuid[64]) {
    auto_free char *hex = random_token();

    str_format(uuid, 64, "%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
}
