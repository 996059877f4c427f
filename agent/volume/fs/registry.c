#include "volume/fs/registry.h"

const FilesystemOps *const filesystems[] = { &ext4_ops, &xfs_ops, NULL };

const FilesystemOps *filesystem_find(const char *name) {
    for (const FilesystemOps *const *ops = filesystems; *ops; ops++)
        if (str_eq((*ops)->name, name))
            return *ops;
    return NULL;
}
