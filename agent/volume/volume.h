/* Data volumes. */
#pragma once

#include "config/config.h"
#include "node/host.h"

/* Rejects what can be seen to be wrong without looking at a disk. */
int volume_check_config(const Config *config, Error *err);

/* Of the disk that holds `path` or its nearest existing parent. Asks no cloud. */
int volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err);
