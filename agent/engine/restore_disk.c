#include "engine/restore_disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/resolve.h"
#include "roster/stamp.h"

/* The engine's user owns a directory above, and could have put another in its place. Gives a descriptor. */
static int open_own_directory(const char *path, Error *err) {
    auto_fd int fd = path_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, "open", err);
    struct stat st;

    if (fd >= 0 && (fstat(fd, &st) < 0 || st.st_uid != geteuid()))
        return error_permanent(err, -EPERM, "%s belongs to another user; muster did not make it", path);
    return take_fd(&fd);
}

int restore_lock(Engine *engine, Error *err) {
    const char *directory = engine->ops->service->data_directory(engine->config);
    auto_free char *home = stamp_directory(directory);

    int r = directory_make(directory, engine->ops->service->directory_mode ?: 0700, err);
    if (r >= 0)
        r = directory_make(home, 0755, err);
    if (r < 0)
        return r;

    auto_fd int fd = open_own_directory(home, err);
    if (fd < 0)
        return fd;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return take_fd(&fd);
    if (errno == EWOULDBLOCK)
        return error_set(err, -EBUSY, "another restore is running on this node");
    return error_errno(err, "cannot lock %s", home);
}

/* The programs that build it sync at most their files. */
int restore_sync(const char *top, Error *err) {
    auto_strlist StrList paths = { 0 };

    strlist_add(&paths, top);
    for (size_t i = 0; i < paths.count; i++) {
        auto_fd int fd = path_open(paths.items[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "sync", err);
        auto_strlist StrList names = { 0 };
        struct stat st;

        if (fd < 0)
            return fd;
        if (fstat(fd, &st) < 0 || fsync(fd) < 0)
            return error_errno(err, "cannot sync %s", paths.items[i]);
        int r = S_ISDIR(st.st_mode) ? directory_list(paths.items[i], &names, err) : 0;
        if (r < 0)
            return r;
        FOR_EACH (name, &names)
            strlist_addf(&paths, "%s/%s", paths.items[i], *name);
    }
    return 0;
}

/* Those programs run as root and follow any link, so they are given a way that nobody can redirect. */
int restore_build(const char *top, Engine *engine, const SnapshotFile *file, uint64_t *floor, Error *err) {
    auto_fd int fd = open_own_directory(top, err);
    auto_free char *partial = str_printf("/proc/%d/fd/%d/" RESTORE_PARTIAL, (int) getpid(), fd);

    return fd < 0 ? fd : engine->ops->backups->build(engine, file, partial, floor, err);
}
