#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/resolve.h"

int fd_read_all(int fd, const char *name, size_t limit, Buffer *out, Error *err) {
    for (size_t total = 0;;) {
        char chunk[8192];
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (size < 0)
            return error_errno(err, "cannot read %s", name);

        total += (size_t) size;
        if (total > limit)
            return error_permanent(err, -EFBIG, "%s is larger than the limit of %zu KiB", name, limit / KIB);
        buffer_add(out, chunk, (size_t) size);
        if (size == 0)
            return 0;
    }
}

int file_read(const char *path, size_t limit, Buffer *out, Error *err) {
    auto_fd int fd = path_open(path, O_RDONLY | O_NOCTTY, "read", err);

    return fd < 0 ? fd : fd_read_all(fd, path, limit, out, err);
}

char *file_read_line(const char *path) {
    auto_buffer Buffer text = { 0 };
    Error ignored;

    if (file_read(path, 64 * KIB, &text, &ignored) < 0)
        return NULL;

    auto_free char *line = buffer_take(&text);
    return str_empty(str_trim(line)) ? NULL : TAKE(line);
}

int fd_write_all(int fd, const void *bytes, size_t size) {
    for (const char *p = bytes; size > 0;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, p, size));
        if (written < 0)
            return -errno;
        p += written;
        size -= (size_t) written;
    }
    return 0;
}

ssize_t file_range_read(FileRange *range, void *bytes, size_t size) {
    if (range->size == 0)
        return 0;

    ssize_t got = TEMP_FAILURE_RETRY(pread(range->fd, bytes, MIN(size, range->size), (off_t) range->offset));
    if (got <= 0)
        return got < 0 ? -errno : -ENODATA;
    range->offset += (uint64_t) got;
    range->size -= (uint64_t) got;
    return got;
}

int sink_to_fd(void *context, const char *bytes, size_t size, Error *err) {
    int r = fd_write_all(*(const int *) context, bytes, size);

    return r < 0 ? error_code(err, r, "cannot write the copy") : 0;
}

int file_range_pour(FileRange range, Sink sink, void *context, Error *err) {
    while (range.size > 0) {
        char chunk[64 * KIB];
        ssize_t size = file_range_read(&range, chunk, sizeof(chunk));
        int r = size < 0 ? error_code(err, (int) size, "cannot read the whole file")
                         : sink(context, chunk, (size_t) size, err);
        if (r < 0)
            return r;
    }
    return 0;
}

int directory_sync(const char *path, Error *err) {
    auto_fd int fd = path_open(path, O_RDONLY | O_DIRECTORY, "sync", err);

    return fd < 0 ? fd : fsync(fd) < 0 ? error_errno(err, "cannot sync %s", path) : 0;
}

int file_system_sync(const char *path, Error *err) {
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 || syncfs(fd) < 0 ? error_errno(err, "cannot sync %s", path) : 0;
}

static int sync_parent(const Place *place, const char *path, Error *err) {
    auto_fd int fd = openat(place->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? error_errno(err, "cannot sync the directory of %s", path) : 0;
}

static int write_file(const char *path, const void *bytes, size_t size, mode_t mode, const struct stat *owner,
                      WriteKind kind, Error *err) {
    PLACE(place);

    int r = place_open(path, "write", &place, err);
    if (r < 0)
        return r;

    /* Not a random name, since early in a boot the kernel may keep a caller waiting for one. */
    auto_free char *temporary =
        str_printf("%s" TEMPORARY_MARK "%x-%" PRIx64, place.name, (unsigned) getpid(), clock_now());
    auto_fd int fd = openat(place.directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    if ((owner && fchown(fd, owner->st_uid, owner->st_gid) < 0) || fchmod(fd, mode) < 0 ||
        fd_write_all(fd, bytes, size) < 0 || (kind == WRITE_DURABLE && fsync(fd) < 0) ||
        renameat(place.directory, temporary, place.directory, place.name) < 0) {
        r = error_errno(err, "cannot write %s", path);
        (void) unlinkat(place.directory, temporary, 0);
        return r;
    }
    return kind == WRITE_DURABLE ? sync_parent(&place, path, err) : 0;
}

int file_write(const char *path, const void *bytes, size_t size, mode_t mode, WriteKind kind, Error *err) {
    return write_file(path, bytes, size, mode, NULL, kind, err);
}

int file_write_as(const char *path, const void *bytes, size_t size, const struct stat *model, Error *err) {
    return write_file(path, bytes, size, model->st_mode & 0660, model, WRITE_DURABLE, err);
}

int file_remove(const char *path, Error *err) {
    PLACE(place);

    int r = place_open(path, "remove", &place, err);
    if (r >= 0 && unlinkat(place.directory, place.name, 0) < 0)
        r = error_errno(err, "cannot remove %s", path);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    return sync_parent(&place, path, err);
}

int file_move(const char *from, const char *to, Error *err) {
    PLACE(source);
    PLACE(target);

    int r = place_open(from, "move", &source, err);
    if (r >= 0)
        r = place_open(to, "move anything to", &target, err);
    if (r < 0)
        return r;
    if (renameat(source.directory, source.name, target.directory, target.name) < 0)
        return error_errno(err, "cannot move %s to %s", from, to);

    r = sync_parent(&target, to, err);
    return r < 0 ? r : sync_parent(&source, from, err);
}

int path_exists(const char *path, Error *err) {
    struct stat st;

    if (lstat(path, &st) == 0)
        return 1;
    return errno == ENOENT ? 0 : error_errno(err, "cannot look at %s", path);
}

static int make_one_directory(const char *path, mode_t mode, Error *err) {
    auto_fd int fd = path_open(path, O_PATH | O_DIRECTORY, "create", err);
    PLACE(place);

    if (fd == -ENOTDIR)
        return error_permanent(err, -ENOTDIR, "%s is not a directory", path);
    if (fd != -ENOENT)
        return MIN(fd, 0);

    int r = place_open(path, "create", &place, err);
    if (r < 0)
        return r;
    if (mkdirat(place.directory, place.name, mode) < 0)
        return errno == EEXIST ? 0 : error_errno(err, "cannot create %s", path);
    return sync_parent(&place, path, err);
}

int directory_make(const char *path, mode_t mode, Error *err) {
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        auto_free char *parent = str_ndup(path, (size_t) (slash - path));
        int r = make_one_directory(parent, 0755, err);
        if (r < 0)
            return r;
    }
    return make_one_directory(path, mode, err);
}

DEFINE_CLEANUP(DIR *, closedir)

int directory_list(const char *path, StrList *names, Error *err) {
    auto_fd int fd = path_open(path, O_PATH | O_DIRECTORY, "list", err);

    return fd < 0 ? fd : directory_list_fd(fd, path, names, err);
}

int directory_list_fd(int fd, const char *path, StrList *names, Error *err) {
    auto_fd int readable = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *directory = readable < 0 ? NULL : fdopendir(readable);

    if (!directory)
        return error_errno(err, "cannot list %s", path);
    (void) take_fd(&readable);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (!str_eq(entry->d_name, ".") && !str_eq(entry->d_name, ".."))
            strlist_add(names, entry->d_name);
    }
    if (errno != 0)
        return error_errno(err, "cannot list %s", path);
    strlist_sort(names);
    return 0;
}

char *path_join(const char *directory, const char *name) {
    char *path = xcalloc(strlen(directory) + strlen(name) + 2, 1);

    (void) stpcpy(stpcpy(stpcpy(path, directory), str_ends_with(directory, "/") ? "" : "/"), name);
    return path;
}

char *path_parent(const char *path) {
    const char *slash = strrchr(path, '/');

    if (!slash)
        return str_dup(".");
    return str_ndup(path, slash == path ? 1 : (size_t) (slash - path));
}

bool path_within(const char *path, const char *directory) {
    const char *rest = str_after(path, directory);

    return rest && (!rest[0] || rest[0] == '/' || str_eq(directory, "/"));
}
