#include "cloud/drive/medium.h"

int medium_read(int fd, uint64_t offset, size_t size, Buffer *out, Error *err) {
    while (size > 0) {
        char chunk[16 * KIB];
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, MIN(size, sizeof(chunk)), (off_t) offset));
        if (got < 0)
            return error_errno(err, "reading failed");
        if (got == 0)
            return error_damaged(err, "it is cut short");
        buffer_add(out, chunk, (size_t) got);
        offset += (size_t) got;
        size -= (size_t) got;
    }
    return 0;
}
