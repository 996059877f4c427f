/* Linked into a copy of the agent, so that process tests can move a "volume" without mounting anything:
 * the file disk-serial in a data directory stands for the serial number of the disk beneath it, and the
 * file disk-id, if there is one, for a portable identity that differs from it. */
#include <unistd.h>

#include "base/files.h"
#include "node/host.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses the name */
int __wrap_volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err);

int __wrap_volume_identity_of_path(const char *path, DiskIdentity *ret, Error *err) {
    auto_free char *serial_file = path_join(path, "disk-serial");
    auto_free char *id_file = path_join(path, "disk-id");
    auto_free char *serial = file_read_line(serial_file);
    auto_free char *id = file_read_line(id_file);

    if (!serial)
        return error_set(err, -EAGAIN, "waiting for a disk at %s", path);
    STR_COPY(ret->hardware, serial);
    STR_COPY(ret->portable, id ?: access(id_file, F_OK) == 0 ? "" : serial);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
