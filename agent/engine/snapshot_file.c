#include "engine/snapshot_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "base/random.h"
#include "base/resolve.h"
#include "roster/snapshot_record.h"
#include "roster/stamp.h"

/* etcd, for one, stops when it cannot make its next log file, of 64 MB. */
#define SPACE_LEFT_FOR_ENGINE (256 * MIB)

void snapshot_file_clear(SnapshotFile *file) {
    close_fd(&file->fd);
    free(file->origin);
    json_object_put(file->secrets);
    json_object_put(file->keyring);
    *file = SNAPSHOT_FILE_EMPTY;
}

int snapshot_file_create(const Engine *engine, SnapshotFile *file, Error *err) {
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));
    auto_fd int directory = path_open(home, O_PATH | O_DIRECTORY, "keep a snapshot in", err);
    auto_free char *token = random_token();
    auto_free char *name = str_printf("snapshot-%s", token);

    if (directory < 0)
        return directory;
    file->fd = openat(directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file->fd < 0 && errno == EOPNOTSUPP &&
        (file->fd = openat(directory, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) >= 0)
        (void) unlinkat(directory, name, 0);
    return file->fd < 0 ? error_errno(err, "cannot keep a snapshot in %s", home) : 0;
}

int snapshot_check_space(int fd, uint64_t size, Error *err) {
    struct statvfs disk;

    if (fstatvfs(fd, &disk) < 0)
        return error_errno(err, "cannot tell how full the data's disk is");

    uint64_t room = (uint64_t) disk.f_bavail * disk.f_frsize, needed = size + SPACE_LEFT_FOR_ENGINE;
    if (room < needed)
        return error_set(err, -ENOSPC,
                         "the data's disk has %" PRIu64 " MiB free, and a snapshot needs %" PRIu64
                         " MiB there for a while; enlarge it",
                         room / MIB, needed / MIB);
    return 0;
}

int snapshot_file_append(void *context, const char *bytes, size_t size, Error *err) {
    SnapshotFile *file = context;

    file->size += size;
    if (file->size > STORE_LARGE_MAX)
        return error_permanent(err, -EFBIG, "%s is larger than the largest snapshot", file->origin);

    int r = snapshot_check_space(file->fd, size, err);
    return r < 0 ? r : sink_to_fd(&file->fd, bytes, size, err);
}

char *snapshot_file_path(const SnapshotFile *file) {
    return str_printf("/proc/%d/fd/%d", (int) getpid(), file->fd);
}

int snapshot_file_measure(SnapshotFile *file, Error *err) {
    struct stat st;

    if (fstat(file->fd, &st) < 0)
        return error_errno(err, "cannot read %s", file->origin);
    file->size = (uint64_t) st.st_size;
    if (!S_ISREG(st.st_mode) || file->size > STORE_LARGE_MAX)
        return error_permanent(err, -EINVAL, "%s is not a file of at most %" PRIu64 " GiB", file->origin,
                               STORE_LARGE_MAX / MIB / 1024);
    return 0;
}

int snapshot_file_fetch(const Engine *engine, const char *store_url, const char *source, SnapshotFile *file,
                        Error *err) {
    const char *path = snapshot_source_path(source);
    bool latest = str_eq(source, SNAPSHOT_LATEST);

    int r = snapshot_check_source(source, err);
    if (r < 0)
        return r;
    if (path) {
        file->origin = str_dup(path);
        file->fd = path_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, "read the snapshot", err);
        return file->fd < 0 ? error_permanent(err, -ENOENT, "%s", err->text) : 0;
    }
    if (latest && !store_url)
        return error_permanent(err, -ENOENT, "there is no SnapshotStore= to look in; name a snapshot");

    auto_free char *url = latest ? snapshot_latest_url(store_url) : str_dup(source);
    r = snapshot_file_create(engine, file, err);
    return r < 0 ? r : snapshot_download(url, engine->config, engine->node, file->fd, &file->origin, err);
}

int snapshot_file_fetch_secrets(const Engine *engine, SnapshotFile *file, Error *err) {
    Snapshot snapshot;
    auto_free char *url = snapshot_find_store(file->origin, &snapshot);
    auto_json json_object *saved = NULL;
    auto_store Store *store = NULL;

    if (!url)
        return 0;
    STR_COPY(file->cluster_id, snapshot.cluster_id);
    file->revision = snapshot.revision;

    int r = store_open(url, engine->config, engine->node, &store, err);
    if (r >= 0)
        r = snapshot_secrets_read(store, snapshot.cluster_id, &saved, err);
    if (r == -EACCES || r == -EBADMSG) {
        log_warning("going on without the secrets that were saved with the snapshot: %s", err->text);
        return 0;
    }
    if (r != STORE_FOUND)
        return r;

    const char *type = json_get_string(saved, "type") ?: "";
    if (!str_eq(type, engine->ops->type))
        return error_permanent(err, -EINVAL, "%s is a snapshot of %s, not of %s", file->origin, type,
                               engine->ops->type);

    /* A copy under another name, such as for staging, must not admit the original's clients. */
    if (str_eq(snapshot.name, engine->config->cluster.name))
        file->secrets = json_object_get(json_get_object(saved, "secrets"));
    file->keyring = json_object_get(json_get_object(saved, "keyring"));
    return 0;
}
