#include "volume/fs/ops.h"

#include "io/process.h"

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
