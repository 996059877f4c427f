#include "engine/etcd/wal.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/resolve.h"
#include "engine/etcd/protobuf.h"
#include "engine/remains.h"

/* Every log file opens with a checksum record and a metadata record. A record is a 64-bit frame word (length
 * in the low 56 bits, padding in the top byte) and a protobuf message. */
enum {
    RECORD_FIELD_TYPE = 1,
    RECORD_FIELD_DATA = 3,
    RECORD_TYPE_METADATA = 1
};
enum {
    METADATA_FIELD_MEMBER = 1,
    METADATA_FIELD_CLUSTER = 2
};

static bool take_record(Span *input, Message *ret) {
    Span word, body, padding;
    uint64_t frame = 0;

    if (!span_take(input, sizeof(frame), &word))
        return false;
    memcpy(&frame, word.bytes, sizeof(frame));
    frame = le64toh(frame);
    return span_take(input, frame & (UINT64_MAX >> 8), &body) &&
           span_take(input, frame >> 63 ? frame >> 56 & 7 : 0, &padding) && message_parse(body, ret);
}

bool wal_parse_identity(const uint8_t *bytes, size_t size, EngineData *ret) {
    Span input = { bytes, size };
    Message checksum, record, metadata;

    if (!take_record(&input, &checksum) || !take_record(&input, &record) ||
        record.numbers[RECORD_FIELD_TYPE] != RECORD_TYPE_METADATA ||
        !message_parse(record.spans[RECORD_FIELD_DATA], &metadata) ||
        !metadata.numbers[METADATA_FIELD_MEMBER] || !metadata.numbers[METADATA_FIELD_CLUSTER])
        return false;

    ret->present = true;
    STR_FORMAT(ret->member_id, "%" PRIx64, metadata.numbers[METADATA_FIELD_MEMBER]);
    STR_FORMAT(ret->cluster_id, "%" PRIx64, metadata.numbers[METADATA_FIELD_CLUSTER]);
    return true;
}

/* 1 with the ids; 0 if there is no log, or its head is damaged. */
static int read_newest_log(const char *member_directory, EngineData *ret, Error *err) {
    auto_free char *directory = path_join(member_directory, "wal");
    auto_strlist StrList names = { 0 };
    const char *newest = NULL;
    uint8_t head[512];

    int r = directory_list(directory, &names, err);
    if (r < 0 && r != -ENOENT)
        return r;
    FOR_EACH (name, &names)
        if (str_ends_with(*name, ".wal"))
            newest = *name;
    if (!newest)
        return 0;

    auto_free char *path = path_join(directory, newest);
    auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    if (fd < 0)
        return fd;

    ssize_t size = read(fd, head, sizeof(head));
    return size < 0 ? error_errno(err, "cannot read %s", path) : wal_parse_identity(head, (size_t) size, ret);
}

static int has_database(const char *member_directory, Error *err) {
    auto_free char *path = path_join(member_directory, "snap/db");
    struct stat st;

    if (lstat(path, &st) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot look at %s", path);
    return st.st_size > 0;
}

int wal_read_identity(const char *member_directory, EngineData *ret, Error *err) {
    *ret = (EngineData){ 0 };

    /* In this order, since etcd makes its database before its log. */
    int whole = read_newest_log(member_directory, ret, err);
    if (whole > 0)
        whole = has_database(member_directory, err);
    if (whole != 0)
        return MIN(whole, 0);

    int r = tree_holds_files(member_directory, err);
    ret->present = ret->incomplete = r != 0;
    return MIN(r, 0);
}
