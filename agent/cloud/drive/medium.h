/* What the readers of the two file systems share. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strings.h"

#define DIRECTORY_SIZE_MAX (2 * MIB)

/* Appends `size` bytes. A medium that ends before them is damaged. */
int medium_read(int fd, uint64_t offset, size_t size, Buffer *out, Error *err);

#define error_damaged(err, what) error_permanent(err, -EBADMSG, "the file system is damaged: %s", what)
#define error_no_file(err) error_set(err, -ENOENT, "there is no such file")
#define error_file_too_large(err, limit)                                                                     \
    error_permanent(err, -EFBIG, "it is larger than the limit of %zu KiB", (limit) / KIB)
#define error_directory_too_large(err)                                                                       \
    error_permanent(err, -EFBIG, "a directory is damaged, or larger than the limit of %zu KiB",              \
                    DIRECTORY_SIZE_MAX / KIB)

static inline uint32_t little16(const uint8_t *bytes) {
    return bytes[0] | (uint32_t) bytes[1] << 8;
}

static inline uint32_t little32(const uint8_t *bytes) {
    return little16(bytes) | little16(bytes + 2) << 16;
}

/* The names that we look for are ASCII, so any other character only has to differ from them. */
static inline char ascii_or_mark(uint32_t character) {
    return (char) (character < 0x80 ? character : '?');
}

/* `names` is the path, piece by piece. Names are compared without regard to case. */
int iso9660_read_file(int fd, const StrList *names, size_t limit, Buffer *out, Error *err);
int fat_read_file(int fd, const StrList *names, size_t limit, Buffer *out, Error *err);
