/* The NTFS that Azure puts on a temporary disk. Cloud kernels cannot mount one, so its file table is read. */
#pragma once

#include "base/macro.h"

/* True only if there is an NTFS at `offset`, and its top directory holds nothing of a user's. */
bool ntfs_is_empty(int fd, uint64_t offset);
