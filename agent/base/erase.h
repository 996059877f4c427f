/* Deleting files that may hold keys. */
#pragma once

#include "base/error.h"

/* Durably deletes a file or a directory with all that is in it; a missing one is success. Follows no link and
 * enters no other file system. Small files are first overwritten, since a disk image keeps freed blocks. */
int erase_tree(const char *path, Error *err);
