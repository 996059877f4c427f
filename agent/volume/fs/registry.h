/* The file systems that Type= can name. */
#pragma once

#include "volume/fs/ops.h"

extern const FilesystemOps ext4_ops, xfs_ops;

/* Ends with NULL. */
extern const FilesystemOps *const filesystems[];

const FilesystemOps *filesystem_find(const char *name);
