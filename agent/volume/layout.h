/* The mount points of the configured volumes, and how they nest. */
#pragma once

#include "config/config.h"

typedef struct MountPoint {
    const char *path;
    char *root; /* "/" for Where=, "/SUBDIR" for a Bind= */
} MountPoint;

typedef struct MountPoints {
    MountPoint *items;
    size_t count;
} MountPoints;

/* Where= first, then each Bind=; none for swap. The configuration must have been checked. */
MountPoints mount_points_of(const VolumeConfig *volume);
void mount_points_clear(MountPoints *points);
#define auto_mount_points CLEANUP(mount_points_clear)

/* True when a mount point of `inner` lies at or under one of another volume, `outer`. */
bool volume_is_inside(const VolumeConfig *inner, const VolumeConfig *outer);

/* The volume's mount point that `path` lies at or under, or NULL. */
const char *volume_mount_above(const VolumeConfig *volume, const char *path);
