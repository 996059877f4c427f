/* Data volumes. */
#pragma once

#include "config/config.h"

/* Rejects what can be seen to be wrong without looking at a disk. */
int volume_check_config(const Config *config, Error *err);

/* A stable name, such as its serial number, for the disk that holds `path` or its nearest existing parent.
 * It follows the disk to another VM, and a copy of the disk has another. "" when the disk has no such name,
 * holds the root file system, or is no disk at all; negative when that could not be told. */
int volume_identity_of_path(const char *path, char **ret, Error *err);
