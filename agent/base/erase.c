#include "base/erase.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/resolve.h"

#define OVERWRITTEN_SIZE_MAX MIB

/* A file with another name as well must stay whole. */
static bool is_to_be_overwritten(const struct stat *st) {
    return S_ISREG(st->st_mode) && st->st_nlink == 1 && (size_t) st->st_size <= OVERWRITTEN_SIZE_MAX;
}

static int overwrite(const Place *place, const char *path, Error *err) {
    auto_fd int fd = openat(place->directory, place->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;

    /* The name may have passed to another file since it was looked at. */
    if (fd < 0 || fstat(fd, &st) < 0)
        return error_errno(err, "cannot overwrite %s", path);
    if (!is_to_be_overwritten(&st))
        return 0;

    auto_free char *zeros = xcalloc((size_t) st.st_size + 1, 1);
    if (fd_write_all(fd, zeros, (size_t) st.st_size) < 0 || fsync(fd) < 0)
        return error_errno(err, "cannot overwrite %s", path);
    return 0;
}

/* Lists directories before what is in them. */
static int list_tree(const char *path, StrList *paths, Error *err) {
    strlist_add(paths, path);
    for (size_t i = 0; i < paths->count; i++) {
        auto_strlist StrList names = { 0 };
        struct statx st;

        if (statx(AT_FDCWD, paths->items[i], AT_SYMLINK_NOFOLLOW, STATX_TYPE, &st) < 0)
            return error_errno(err, "cannot look at %s", paths->items[i]);
        if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
            return error_permanent(err, -EXDEV, "something is mounted at %s; unmount it", paths->items[i]);

        int r = S_ISDIR(st.stx_mode) ? directory_list(paths->items[i], &names, err) : 0;
        if (r < 0)
            return r;
        FOR_EACH (name, &names)
            strlist_addf(paths, "%s/%s", paths->items[i], *name);
    }
    return 0;
}

static int erase_one(const char *path, Error *err) {
    struct stat st;
    PLACE(place);

    int r = place_open(path, "delete", &place, err);
    if (r < 0)
        return r;
    if (fstatat(place.directory, place.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "cannot look at %s", path);

    r = is_to_be_overwritten(&st) ? overwrite(&place, path, err) : 0;
    if (r >= 0 && unlinkat(place.directory, place.name, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0) < 0)
        return error_errno(err, "cannot delete %s", path);
    return r;
}

int erase_tree(const char *path, Error *err) {
    auto_free char *parent = path_parent(path);
    auto_strlist StrList paths = { 0 };

    if (lstat(path, &(struct stat){ 0 }) < 0 && errno == ENOENT)
        return 0;

    int r = list_tree(path, &paths, err);
    for (size_t i = paths.count; r >= 0 && i-- > 0;)
        r = erase_one(paths.items[i], err);
    return r < 0 ? r : directory_sync(parent, err);
}
