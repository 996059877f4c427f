/* Seed drives. They are mostly zeros, so the input is a row of patches: a 16-bit slot number, then its bytes.
 */
#include <sys/mman.h>

#include "fuzz.h"

#include "cloud/drive/medium.h"

#define FILE_LIMIT (4 * KIB)

enum {
    SLOT = 32,
    PATCH = 2 + SLOT
};

void fuzz_drive(const char *data, size_t size) {
    static typeof(fat_read_file) *const readers[] = { iso9660_read_file, fat_read_file };
    auto_fd int fd = memfd_create("drive", MFD_CLOEXEC);
    auto_strlist StrList names = { 0 };

    for (size_t at = 0; at + PATCH <= size; at += PATCH)
        REQUIRE(pwrite(fd, data + at + 2, SLOT, (off_t) little16((const uint8_t *) data + at) * SLOT) ==
                SLOT);

    strlist_split(&names, "openstack/user-data", "/");
    for (size_t i = 0; i < ELEMENTS(readers); i++) {
        auto_buffer Buffer content = { 0 };
        Error err = { 0 };

        (void) explained(readers[i](fd, &names, FILE_LIMIT, &content, &err), &err);
        REQUIRE(content.size <= FILE_LIMIT);
    }
}
