/* Linked into a copy of the agent, so that process tests can move a "volume" without mounting anything:
 * the file disk-serial in a data directory stands for the serial number of the disk beneath it. */
#include "base/files.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses the name */
int __wrap_volume_identity_of_path(const char *path, char **ret, Error *err);

int __wrap_volume_identity_of_path(const char *path, char **ret, Error *err) {
    auto_free char *file = path_join(path, "disk-serial");

    *ret = file_read_line(file);
    return *ret ? 0 : error_set(err, -EAGAIN, "waiting for a disk at %s", path);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
