#include "volume/disk/io.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/memory.h"

int disk_size(int fd, uint64_t *ret, Error *err) {
    off_t end = lseek(fd, 0, SEEK_END);

    *ret = (uint64_t) MAX(end, 0);
    if (end < 0)
        return error_errno(err, "cannot find its size");
    return end == 0 ? error_set(err, -EIO, "its size is zero") : 0;
}

int disk_read_at(int fd, uint64_t offset, void *bytes, size_t size, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *) bytes + done, size - done, (off_t) (offset + done)));
        if (got < 0)
            return error_errno(err, "cannot read at byte %" PRIu64, offset + done);
        if (got == 0)
            return error_set(err, -EIO, "it ends early, at byte %" PRIu64, offset + done);
        done += (size_t) got;
    }
    return 0;
}

int disk_write_at(int fd, uint64_t offset, const void *bytes, size_t size, Error *err) {
    ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, bytes, size, (off_t) offset));

    return written == (ssize_t) size ? 0 : error_code(err, written < 0 ? -errno : -EIO, "cannot write");
}

int disk_zero(int fd, uint64_t offset, size_t size, Error *err) {
    auto_free void *zeros = xcalloc(1, size);

    return disk_write_at(fd, offset, zeros, size, err);
}

int disk_flush(int fd, Error *err) {
    if (fsync(fd) < 0)
        return error_errno(err, "cannot flush");
    (void) posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    return 0;
}

int disk_zero_ends(int fd, size_t start, Error *err) {
    uint64_t size = 0;

    int r = disk_size(fd, &size, err);
    if (r >= 0)
        r = disk_zero(fd, start, MIB - start, err);
    if (r >= 0)
        r = disk_zero(fd, size - 128 * KIB, 128 * KIB, err);
    return r < 0 ? r : disk_flush(fd, err);
}
