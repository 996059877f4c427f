#include "engine/etcd/snapshot.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/resolve.h"
#include "engine/etcd/api.h"
#include "engine/etcd/root.h"

/* etcd sends 32 KiB a line. */
#define LINE_SIZE_MAX MIB
#define SECTOR 512

typedef struct Stream {
    int fd;
    Buffer line;
    uint64_t size;
} Stream;

int etcd_snapshot_check(SnapshotFile *file, Error *err) {
    uint8_t stored[SHA256_DIGEST_LENGTH];
    auto_free char *actual = NULL;

    int r = snapshot_file_measure(file, err);
    if (r < 0)
        return r;
    if (file->size < SECTOR || file->size % SECTOR != sizeof(stored))
        return error_permanent(
            err, -EBADMSG,
            "%s does not end in a checksum: it is truncated, or no snapshot of etcd's. Use "
            "another snapshot",
            file->origin);

    FileRange body = { .fd = file->fd, .size = file->size - sizeof(stored) };
    if (pread(file->fd, stored, sizeof(stored), (off_t) body.size) != sizeof(stored))
        return error_errno(err, "cannot read %s", file->origin);
    r = sha256_hex_of_file(body, &actual, err);
    if (r < 0)
        return error_wrap(err, r, "%s", file->origin);

    auto_free char *expected = hex_encode(stored, sizeof(stored));
    if (!str_eq(actual, expected))
        return error_permanent(
            err, -EBADMSG, "%s is corrupt: its checksum does not match. Use another snapshot", file->origin);
    return 0;
}

static int keep_piece(void *context, const SnapshotPiece *piece, Error *err) {
    Stream *stream = context;

    /* At each piece, since a defragmentation may be using the same space. */
    int r = piece->remaining > 0 ? snapshot_check_space(stream->fd, piece->remaining, err) : 0;
    if (r < 0)
        return r;
    stream->size += piece->size;
    if (stream->size > STORE_LARGE_MAX)
        return error_permanent(err, -EFBIG, "etcd sent more than the largest snapshot");
    return sink_to_fd(&stream->fd, piece->bytes, piece->size, err);
}

static int take_line(Stream *stream, Error *err) {
    auto_json json_object *message = NULL;
    auto_buffer Buffer bytes = { 0 };
    uint64_t remaining = 0;

    int r = json_parse_buffer(&stream->line, &message, err);
    if (r < 0)
        return r;

    json_object *result = json_get_object(message, "result");
    if (!result)
        return etcd_refusal(
            "etcd", json_get_string(json_get_object(message, "error"), "message") ?: stream->line.data, err);

    const char *blob = json_get_string(result, "blob") ?: "";
    if (!base64_decode(blob, strlen(blob), &bytes))
        return error_set(err, -EBADMSG, "etcd sent a piece that is not base64");
    (void) str_to_u64(json_get_string(result, "remaining_bytes"), &remaining);
    return keep_piece(stream, &(SnapshotPiece){ buffer_text(&bytes), bytes.size, remaining }, err);
}

static int take_piece(void *context, const char *bytes, size_t size, Error *err) {
    Stream *stream = context;

    for (const char *end; (end = memchr(bytes, '\n', size));
         size -= (size_t) (end - bytes) + 1, bytes = end + 1) {
        buffer_add(&stream->line, bytes, (size_t) (end - bytes));
        int r = take_line(stream, err);
        if (r < 0)
            return r;
        buffer_clear(&stream->line);
    }
    buffer_add(&stream->line, bytes, size);
    return stream->line.size > LINE_SIZE_MAX ? error_set(err, -EBADMSG, "etcd sent a line without end") : 0;
}

int etcd_snapshot_take(Etcd *etcd, SnapshotFile *file, Error *err) {
    Stream stream = { 0 };

    file->origin = str_dup("this node's data");
    int r = snapshot_file_create(&etcd->base, file, err);
    if (r < 0)
        return r;

    stream.fd = file->fd;
    r = etcd_stream_snapshot(etcd, take_piece, &stream, err);
    buffer_clear(&stream.line);
    if (stream.size == 0 && r == -EPERM)
        r = etcd_snapshot_as_root(etcd, keep_piece, &stream, err);
    if (r >= 0 && etcd_snapshot_check(file, err) < 0)
        return error_set(err, -EBADMSG, "what etcd sent was cut short or damaged");
    return r;
}

static int append_sum(int fd, uint64_t size, Error *err) {
    auto_free char *text = NULL;
    uint8_t sum[SHA256_DIGEST_LENGTH];

    int r = sha256_hex_of_file((FileRange){ .fd = fd, .size = size }, &text, err);
    if (r < 0)
        return r;
    if (!OPENSSL_hexstr2buf_ex(sum, sizeof(sum), NULL, text, '\0'))
        abort();
    return sink_to_fd(&fd, (const char *) sum, sizeof(sum), err);
}

int etcd_snapshot_copy_database(Etcd *etcd, const char *directory, SnapshotFile *file, Error *err) {
    auto_free char *path = path_join(directory, "member/snap/db");
    auto_fd int database = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    struct stat before, after;

    file->origin = str_dup("this node's data");
    if (database < 0)
        return database;
    if (fstat(database, &before) < 0)
        return error_errno(err, "cannot read %s", path);

    FileRange content = { .fd = database, .size = (uint64_t) before.st_size };
    int r = snapshot_file_create(&etcd->base, file, err);
    if (r >= 0)
        r = snapshot_check_space(file->fd, content.size, err);
    if (r >= 0)
        r = file_range_pour(content, sink_to_fd, &file->fd, err);
    if (r < 0)
        return r;
    if (fstat(database, &after) < 0 || after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
        after.st_mtim.tv_nsec != before.st_mtim.tv_nsec)
        return error_set(err, -EAGAIN, "etcd wrote to %s while it was being copied; try again", path);

    r = append_sum(file->fd, content.size, err);
    return r < 0 ? r : etcd_snapshot_check(file, err);
}
