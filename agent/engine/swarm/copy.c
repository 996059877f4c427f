#include "engine/swarm/copy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/erase.h"
#include "base/resolve.h"
#include "engine/snapshot_file.h"

enum {
    TRIES_MAX = 5
};

static const char *const folders[] = { "certificates", SWARM_SNAP_DIRECTORY, SWARM_LOG_DIRECTORY };

typedef struct Layout {
    StrList paths;
    Buffer versions; /* differs once dockerd has done anything but append to its log */
} Layout;

static void layout_clear(Layout *layout) {
    strlist_clear(&layout->paths);
    buffer_clear(&layout->versions);
}

static void read_layout(const char *directory, Layout *ret) {
    for (size_t i = 0; i < ELEMENTS(folders); i++) {
        auto_free char *folder = path_join(directory, folders[i]);
        auto_strlist StrList names = { 0 };

        (void) directory_list(folder, &names, &(Error){ 0 });
        FOR_EACH (name, &names) {
            auto_free char *path = path_join(folder, *name);
            struct stat st;
            if (str_ends_with(*name, ".tmp") || str_ends_with(*name, ".broken") || lstat(path, &st) < 0 ||
                !S_ISREG(st.st_mode))
                continue;
            strlist_addf(&ret->paths, "%s/%s", folders[i], *name);
            buffer_printf(&ret->versions, "%s %" PRIu64 " %" PRIu64 "/", *name, (uint64_t) st.st_ino,
                          str_ends_with(*name, ".wal") ? 0 : (uint64_t) st.st_size);
        }
    }
}

static int copy_file(const char *from, const char *to, uint64_t limit, Error *err) {
    auto_fd int source = path_open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    struct stat st;

    if (source < 0)
        return source;

    auto_fd int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (target < 0 || fstat(source, &st) < 0)
        return error_errno(err, "cannot copy %s", from);

    FileRange range = { .fd = source, .size = MIN(limit, (uint64_t) st.st_size) };
    int r = snapshot_check_space(target, 2 * range.size, err);
    return r < 0 ? r : file_range_pour(range, sink_to_fd, &target, err);
}

/* The log only grows, so whatever has been read as whole records will not change. */
static int copy_once(const char *directory, const char *copy, const Layout *layout, SwarmLog *ret,
                     Error *err) {
    int r = erase_tree(copy, err);
    if (r >= 0)
        r = directory_make(copy, 0700, err);
    if (r >= 0)
        r = swarm_log_read(directory, ret, err);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(folders); i++) {
        auto_free char *folder = path_join(copy, folders[i]);
        r = directory_make(folder, 0700, err);
    }
    for (size_t i = 0; r >= 0 && i < layout->paths.count; i++) {
        const char *path = layout->paths.items[i];
        auto_free char *from = path_join(directory, path);
        auto_free char *to = path_join(copy, path);
        r = copy_file(from, to, str_ends_with(path, ret->newest_file) ? ret->size : UINT64_MAX, err);
    }
    return r < 0 ? r : swarm_log_close(copy, ret, err);
}

int swarm_copy_state(const char *directory, const char *copy, SwarmLog *ret, Error *err) {
    int r = -EAGAIN;

    /* A record that is read while it is written looks damaged, but not for long. */
    for (unsigned tries = 0; tries < TRIES_MAX && (r == -EAGAIN || r == -EBADMSG); tries++) {
        CLEANUP(layout_clear) Layout before = { 0 };
        CLEANUP(layout_clear) Layout after = { 0 };

        clock_sleep(100 * MSEC * tries);
        read_layout(directory, &before);
        r = copy_once(directory, copy, &before, ret, err);
        read_layout(directory, &after);
        if (!str_eq(buffer_text(&before.versions), buffer_text(&after.versions)))
            r = error_set(err, -EAGAIN, "dockerd keeps replacing the files in %s", directory);
    }
    return r;
}
