#include "volume/layout.h"

#include "base/files.h"
#include "base/memory.h"

MountPoints mount_points_of(const VolumeConfig *volume) {
    MountPoints points = { 0 };

    if (volume->where)
        *APPEND(&points) = (MountPoint){ volume->where, str_dup("/") };
    FOR_EACH (bind, &volume->bind) {
        size_t length = strcspn(*bind, ":");
        *APPEND(&points) = (MountPoint){ *bind + length + 1, str_printf("/%.*s", (int) length, *bind) };
    }
    return points;
}

void mount_points_clear(MountPoints *points) {
    FOR_EACH (point, points)
        free(point->root);
    free(points->items);
    *points = (MountPoints){ 0 };
}

bool volume_is_inside(const VolumeConfig *inner, const VolumeConfig *outer) {
    auto_mount_points MountPoints own = mount_points_of(inner);
    auto_mount_points MountPoints theirs = mount_points_of(outer);

    FOR_EACH (point, &own)
        FOR_EACH (other, &theirs)
            if (inner != outer && path_within(point->path, other->path))
                return true;
    return false;
}

const char *volume_mount_above(const VolumeConfig *volume, const char *path) {
    FOR_EACH (bind, &volume->bind) {
        const char *colon = strchr(*bind, ':');
        if (colon && path_within(path, colon + 1))
            return colon + 1;
    }
    return volume->where && path_within(path, volume->where) ? volume->where : NULL;
}
