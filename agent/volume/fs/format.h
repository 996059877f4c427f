/* Making a file system so that a power cut at any point leaves one that is finished or known not to be. */
#pragma once

#include "volume/fs/ops.h"

/* Owner= ("USER", "USER:GROUP", names or numbers) and Mode= (octal); either may be NULL. */
int top_directory_resolve(const char *owner, const char *mode, TopDirectory *top, Error *err);

/* The caller holds the disk's lock, and has just found it blank or unfinished. `label` and `options`, for
 * mkfs, may be NULL. */
int format_disk(const FilesystemOps *ops, const char *node, const TopDirectory *top, const char *label,
                const StrList *options, Error *err);

/* Destroys the spare superblocks by which the probe knows the remains of a file system. */
int format_erase_spares(int fd, Error *err);
