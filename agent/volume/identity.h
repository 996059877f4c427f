/* Which disk a directory lies on, so that data that has moved can be told from a copy of it. */
#pragma once

#include "config/config.h"
#include "node/host.h"
#include "volume/disk/disk.h"

/* Under the runtime directory: this boot's notes on volumes. */
#define VOLUME_NOTES "volume-notes"

/* Of the disk that holds `path` or its nearest existing parent. Asks no cloud. */
int volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err);

/* Asks the cloud for the id of each disk under `top` that shows none, and notes it for the call above. Takes
 * 5 s at most. */
void identity_learn(const Config *config, const Disks *disks, const Disk *top, const char *notes);
