#include "engine/etcd/wal.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/resolve.h"
#include "engine/etcd/protobuf.h"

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

int wal_read_identity(const char *member_directory, EngineData *ret, Error *err) {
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
    if (!newest) {
        *ret = (EngineData){ 0 };
        return 0;
    }

    auto_free char *path = path_join(directory, newest);
    auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    if (fd < 0)
        return fd;

    ssize_t size = read(fd, head, sizeof(head));
    if (size < 0)
        return error_errno(err, "cannot read %s", path);
    if (!wal_parse_identity(head, (size_t) size, ret))
        return error_permanent(err, -EBADMSG,
                               "%s is damaged, and is left alone; to join afresh, move %s away", path,
                               member_directory);
    return 0;
}
