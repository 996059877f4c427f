#include "volume/wipe.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "volume/disk/mark.h"
#include "volume/disk/sample.h"
#include "volume/fs/format.h"
#include "volume/probe.h"

int wipe_disk(int fd, Error *err) {
    uint64_t size = 0;
    Content content;

    int r = disk_size(fd, &size, err);
    if (r >= 0 && size < 2 * SAMPLE_EDGE)
        return error_permanent(err, -ENOSPC, "it has less than 2 MiB");
    if (r >= 0)
        r = format_erase_spares(fd, err);
    if (r >= 0)
        r = sample_erase(fd, size, err);
    if (r >= 0)
        r = disk_flush(fd, err);
    if (r < 0)
        return r;

    (void) ioctl(fd, BLKRRPART); /* fails for what cannot have partitions */
    probe_content(fd, &content);
    return content.kind == CONTENT_BLANK ? 0 : error_set(err, -EIO, "it still holds %s", content.description);
}

int wipe_new_device(const char *node, Error *err) {
    auto_fd int fd = open(node, O_RDWR | O_CLOEXEC);

    int r = fd < 0 ? error_errno(err, "cannot open it") : format_erase_spares(fd, err);
    if (r >= 0)
        r = disk_zero_ends(fd, 0, err);
    if (r >= 0)
        r = mark_write(fd, MARK_FILESYSTEM, "", err);
    return r < 0 ? error_wrap(err, r, "%s", node) : 0;
}
