#include "volume/fs/ops.h"

#include "io/process.h"

#define CASTAGNOLI 0x82f63b78U

int superblock_read(const FilesystemOps *ops, int fd, uint64_t offset, Superblock *super, Error *err) {
    *super = (Superblock){ .offset = offset };

    int r = disk_read_at(fd, offset, super->bytes, sizeof(super->bytes), err);
    if (r >= 0)
        ops->parse(super);
    return r;
}

int run_with_options(const char *program, const StrList *options, const char *const *ours, Error *err) {
    auto_strlist StrList argv = { 0 };

    strlist_add(&argv, program);
    strlist_extend(&argv, options);
    while (*ours)
        strlist_add(&argv, *ours++);
    return process_check(&(Command){ .argv = (const char *const *) argv.items }, err);
}

uint32_t crc32c(uint32_t crc, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? CASTAGNOLI : 0);
    }
    return crc;
}
