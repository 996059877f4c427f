/* file://: a directory, local or shared. An object's version is the hash of its content. Writers take turns
 * under one lock and replace files by renaming, so readers need no lock and a crash leaves no part of a
 * write.
 */
#include <fcntl.h>
#include <libmount.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/backoff.h"
#include "base/encoding.h"
#include "base/memory.h"
#include "store/backends.h"

#define LOCK_PATIENCE (5 * SECOND)
#define SPACE_RESERVE (256 * MIB)
#define PARTIAL ".upload-"

typedef struct FileStore {
    Store store;
    char *root;
    char *synced; /* the last version known to be on the disk */
} FileStore;

static int file_check_url(const char *url, Error *err) {
    if (!str_after(url, "file:///") || str_only(url + strlen("file://"), "/"))
        return error_permanent(err, -EINVAL, "expected file:///DIRECTORY, with three slashes");
    return 0;
}

static Store *file_open(const char *url, UNUSED const Config *config, UNUSED const Node *node) {
    FileStore *self = NEW(FileStore);

    self->root = str_dup(url + strlen("file://"));
    return &self->store;
}

static void file_close(Store *store) {
    FileStore *self = (FileStore *) store;

    free(self->root);
    free(self->synced);
    free(self);
}

DEFINE_CLEANUP(struct libmnt_table *, mnt_unref_table)

/* A mount point whose share is not mounted would pass for a store with no cluster in it. */
static int check_mounted(const char *root, Error *err) {
    CLEANUP(mnt_unref_tablep) struct libmnt_table *fstab = must(mnt_new_table());
    auto_free char *real = realpath(root, NULL);
    struct statx st;

    struct libmnt_fs *entry = real && mnt_table_parse_fstab(fstab, NULL) >= 0
                                  ? mnt_table_find_mountpoint(fstab, real, MNT_ITER_BACKWARD)
                                  : NULL;
    const char *target = entry ? mnt_fs_get_target(entry) : "/";
    if (str_eq(target, "/") || statx(AT_FDCWD, target, 0, 0, &st) < 0 ||
        !(st.stx_attributes_mask & ~st.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return 0;
    return error_set(err, -ENOMEDIUM, "the store %s lies on %s, which fstab lists but which is not mounted",
                     root, target);
}

/* Never created here: it may be a share that is not mounted yet. */
static int open_root(const FileStore *self, Error *err) {
    auto_fd int fd = open(self->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT)
        return error_set(err, -ENOENT, "the store's directory %s is not there; create or mount it",
                         self->root);
    if (fd < 0)
        return error_errno(err, "cannot open the store %s", self->root);

    /* A store that has been written to has its lock file, and needs no check. */
    int r = faccessat(fd, ".lock", F_OK, 0) == 0 ? 0 : check_mounted(self->root, err);
    return r < 0 ? r : take_fd(&fd);
}

static int open_object(int root, const char *key, const char *path, FileRange *ret, Error *err) {
    auto_fd int fd = openat(root, key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;

    if (fd < 0 && errno != ENOENT)
        return error_errno(err, "cannot read %s", path);
    if (fstat(fd < 0 ? root : fd, &st) < 0)
        return error_errno(err, "cannot read %s", path);
    if (fd < 0)
        return st.st_nlink > 0 ? STORE_ABSENT : error_set(err, -ENOENT, "the store of %s was removed", path);
    if (!S_ISREG(st.st_mode))
        return error_permanent(err, -EINVAL, "%s is not a file", path);
    *ret = (FileRange){ .fd = take_fd(&fd), .size = (uint64_t) st.st_size };
    return STORE_FOUND;
}

static int read_object(int root, const char *key, const char *path, Buffer *body, Error *err) {
    FileRange content = { .fd = -1 };

    int r = open_object(root, key, path, &content, err);
    if (r != STORE_FOUND)
        return r;
    r = fd_read_all(content.fd, path, STORE_OBJECT_MAX, body, err);
    close_fd(&content.fd);
    return r < 0 ? r : STORE_FOUND;
}

static int file_get(Store *store, const char *key, Buffer *body, char **ret_version, Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, key);
    auto_buffer Buffer content = { 0 };

    int r = store_check_object(key, 0, err);
    if (r < 0)
        return r;

    auto_fd int root = open_root(self, err);
    r = root < 0 ? root : read_object(root, key, path, &content, err);
    if (r != STORE_FOUND)
        return r;

    /* Its writer may have died between the rename and the sync. Nobody may act on what a power cut could
     * still undo. A read-only mount cannot sync, and has nothing of its own to lose. */
    auto_free char *version = sha256_hex(content.data, content.size);
    auto_free char *parent = path_parent(path);
    r = str_eq(version, self->synced) ? 0 : directory_sync(parent, err);
    if (r < 0 && r != -EROFS && r != -EINVAL)
        return r;
    str_replace(&self->synced, version);

    return store_found(&content, version, body, ret_version);
}

/* Returns the descriptor that holds the lock. NFS grants it only on a file that is open for writing. */
static int lock_store(const FileStore *self, int root, Error *err) {
    auto_fd int fd = openat(root, ".lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    Backoff pause = { .first = MSEC, .longest = 50 * MSEC };
    Usec deadline = clock_now() + LOCK_PATIENCE;

    if (fd < 0)
        return error_errno(err, "cannot write to the store %s", self->root);
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(err, "cannot lock the store %s", self->root);
        if (!backoff_sleep(&pause, deadline))
            return error_set(err, -ETIMEDOUT, "another process keeps the store %s locked", self->root);
    }
    return take_fd(&fd);
}

static int make_parents(const FileStore *self, int root, const char *key, Error *err) {
    for (const char *slash = key; (slash = strchr(slash + 1, '/'));) {
        auto_free char *name = str_ndup(key, (size_t) (slash - key));
        auto_free char *path = path_join(self->root, name);
        auto_free char *parent = path_parent(path);

        if (mkdirat(root, name, 0700) < 0 && errno != EEXIST)
            return error_errno(err, "cannot create %s", path);

        /* Even if it was there: whoever made it may have died before syncing. */
        int r = directory_sync(parent, err);
        if (r < 0)
            return r;
    }
    return 0;
}

static int file_put(Store *store, const char *key, const char *body, size_t size, const char *version,
                    Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, key);
    auto_buffer Buffer current = { 0 };

    int r = store_check_object(key, size, err);
    if (r < 0)
        return r;

    auto_fd int root = open_root(self, err);
    auto_fd int lock = root < 0 ? root : lock_store(self, root, err);
    r = lock < 0 ? lock : read_object(root, key, path, &current, err);
    if (r < 0)
        return r;

    auto_free char *current_version = r == STORE_FOUND ? sha256_hex(current.data, current.size) : NULL;
    if (!str_eq(current_version, version))
        return STORE_CONFLICT;

    r = version ? 0 : make_parents(self, root, key, err);
    if (r >= 0)
        r = file_write(path, body, size, 0600, WRITE_DURABLE, err);
    if (r < 0)
        return r;
    free(self->synced);
    self->synced = sha256_hex(body, size);
    return STORE_WRITTEN;
}

/* An upload keeps its partial file locked, so one that can be locked is a dead writer's. */
static void sweep_partials(const char *directory) {
    auto_strlist StrList names = { 0 };
    Error ignored;

    (void) directory_list(directory, &names, &ignored);
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(directory, *name);
        auto_fd int fd = str_after(*name, PARTIAL) ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            (void) unlink(path);
    }
}

static int file_upload(Store *store, const char *key, FileRange content, Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, key);
    auto_free char *parent = path_parent(path);
    auto_free char *partial = path_join(parent, PARTIAL "XXXXXX");

    auto_fd int root = open_root(self, err);
    int r = root < 0 ? root : make_parents(self, root, key, err);
    if (r < 0)
        return r;
    sweep_partials(parent);

    /* The disk may be one that an engine writes to. */
    struct statvfs disk;
    if (fstatvfs(root, &disk) == 0 && (uint64_t) disk.f_bavail * disk.f_frsize < content.size + SPACE_RESERVE)
        return error_set(err, -ENOSPC, "%s has no room for %s, with 256 MiB to spare", self->root, key);

    auto_fd int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return error_errno(err, "cannot write %s", path);
    r = file_range_pour(content, sink_to_fd, &fd, err);
    if (r >= 0 && fsync(fd) < 0)
        r = error_errno(err, "cannot sync the copy");
    if (r >= 0)
        r = file_move(partial, path, err);
    if (r < 0)
        (void) unlink(partial);
    return r < 0 ? error_wrap(err, r, "%s", path) : 0;
}

static int file_download(Store *store, const char *key, Sink sink, void *context, Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, key);
    FileRange content = { .fd = -1 };

    auto_fd int root = open_root(self, err);
    int r = root < 0 ? root : open_object(root, key, path, &content, err);
    if (r != STORE_FOUND)
        return r;
    r = file_range_pour(content, sink, context, err);
    close_fd(&content.fd);
    return r < 0 ? error_wrap(err, r, "%s", path) : STORE_FOUND;
}

static int file_list(Store *store, const char *directory, StrList *names, Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, directory);
    auto_strlist StrList entries = { 0 };

    auto_fd int root = open_root(self, err);
    if (root < 0)
        return root;

    int r = directory_list(path, &entries, err);
    FOR_EACH (entry, &entries) {
        auto_free char *object = path_join(path, *entry);
        struct stat st;
        if (lstat(object, &st) == 0 && S_ISREG(st.st_mode))
            strlist_add(names, *entry);
    }
    return r == -ENOENT ? 0 : r;
}

static int file_delete(Store *store, const char *key, Error *err) {
    FileStore *self = (FileStore *) store;
    auto_free char *path = path_join(self->root, key);
    auto_fd int root = open_root(self, err);

    return root < 0 ? root : file_remove(path, err);
}

const StoreOps store_file = {
    .scheme = "file",
    .form = "file:///DIRECTORY",
    .check_url = file_check_url,
    .open = file_open,
    .close = file_close,
    .get = file_get,
    .put = file_put,
    .upload = file_upload,
    .download = file_download,
    .list = file_list,
    .remove = file_delete,
};
