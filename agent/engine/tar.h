/* tar(1), on the archive in a snapshot file. */
#pragma once

#include "engine/snapshot_file.h"

/* Fills an empty snapshot file with these paths within `directory`; missing ones are left out. 1 if a file
 * changed while it was read. */
int tar_pack(const Engine *engine, const char *directory, const char *const *paths, SnapshotFile *file,
             Error *err);

/* Makes `directory`, and unpacks the one path into it, or with NULL all. Damage is a permanent error. */
int tar_unpack(const SnapshotFile *file, const char *path, const char *directory, Error *err);

/* A member of at most 4 KiB. */
int tar_read_json(const SnapshotFile *file, const char *path, json_object **ret, Error *err);
