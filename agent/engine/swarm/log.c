#include "engine/swarm/log.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/crc32c.h"
#include "base/memory.h"
#include "base/resolve.h"
#include "engine/etcd/protobuf.h"

/* swarmkit allows a change 1.5 MB. */
#define RECORD_SIZE_MAX (8 * MIB)

/* A record is a 64-bit frame word (length in the low 56 bits, padding in the top byte) and a message. */
enum {
    RECORD_TYPE = 1,
    RECORD_CHECKSUM,
    RECORD_DATA
};
enum {
    TYPE_METADATA = 1,
    TYPE_ENTRY,
    TYPE_STATE,
    TYPE_CHECKSUM,
    TYPE_SNAPSHOT
};
enum {
    METADATA_RAFT_ID = 1,
    ENTRY_TERM = 2,
    ENTRY_INDEX = 3,
    STATE_TERM = 1,
    STATE_COMMIT = 3
};
enum {
    FRAME_SIZE = 8,
    SECTOR_SIZE = 512
};

static uint32_t add_to_checksum(uint32_t checksum, const void *bytes, size_t size) {
    return ~crc32c(~checksum, bytes, size);
}

/* The caller closes the range's descriptor. */
static int open_range(const char *directory, const char *name, FileRange *ret, Error *err) {
    auto_free char *path = path_join(directory, name);
    auto_fd int fd = path_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "read", err);
    struct stat st;

    if (fd < 0)
        return fd;
    if (fstat(fd, &st) < 0)
        return error_errno(err, "cannot read %s", path);
    *ret = (FileRange){ .fd = fd, .size = (uint64_t) st.st_size };
    return take_fd(&fd);
}

/* 1 if there were so many bytes, else 0; or a negative errno. */
static int take_bytes(FileRange *range, void *bytes, size_t size) {
    for (ssize_t got = 0; size > 0; size -= (size_t) got, bytes = (char *) bytes + got)
        if ((got = file_range_read(range, bytes, size)) <= 0)
            return got == -ENODATA ? 0 : (int) got;
    return 1;
}

static uint64_t take_number(FileRange *range) {
    uint64_t number = 0;
    uint8_t byte = 0x80;

    for (unsigned shift = 0; shift < 64 && byte >= 0x80 && take_bytes(range, &byte, 1) > 0; shift += 7)
        number |= (uint64_t) (byte & 0x7f) << shift;
    return number;
}

static int list_files(const char *directory, const char *suffix, StrList *out, Error *err) {
    auto_strlist StrList names = { 0 };

    int r = directory_list(directory, &names, err);
    FOR_EACH (name, &names)
        if (str_ends_with(*name, suffix))
            strlist_add(out, *name);
    return r == -ENOENT ? 0 : r;
}

static int sink_to_checksum(void *checksum, const char *bytes, size_t size, UNUSED Error *err) {
    *(uint32_t *) checksum = add_to_checksum(*(uint32_t *) checksum, bytes, size);
    return 0;
}

/* TERM-INDEX.snap is a message of two fields: a checksum, and all the rest. */
static int read_newest_snapshot(const char *directory, uint64_t *ret_index, Error *err) {
    auto_strlist StrList names = { 0 };
    FileRange range = { 0 };
    uint32_t checksum = 0;

    int r = list_files(directory, ".snap", &names, err);
    if (r < 0 || names.count == 0)
        return r;

    const char *name = names.items[names.count - 1];
    auto_fd int fd = open_range(directory, name, &range, err);
    if (fd < 0)
        return fd;

    uint64_t head[4];
    for (size_t i = 0; i < ELEMENTS(head); i++)
        head[i] = take_number(&range);
    *ret_index = strtoull(name + strcspn(name, "-") + (strchr(name, '-') != NULL), NULL, 16);
    r = file_range_pour(range, sink_to_checksum, &checksum, err);
    if (r >= 0 && (range.size == 0 || head[3] != range.size || head[1] != checksum))
        return error_set(err, -EBADMSG, "Raft's snapshot %s does not match its checksum", name);
    return r;
}

/* The file is made at its full size, so what has yet to be written reads as zeros. */
static bool is_unfinished(const uint8_t *bytes, size_t size, uint64_t offset) {
    static const uint8_t zeros[SECTOR_SIZE];

    for (size_t at = 0, piece = 0; at < size; at += piece) {
        piece = MIN(SECTOR_SIZE - (offset + at) % SECTOR_SIZE, size - at);
        if (memcmp(bytes + at, zeros, piece) == 0)
            return true;
    }
    return false;
}

static bool apply_record(Span bytes, SwarmLog *log) {
    Message record, data;

    if (!message_parse(bytes, &record))
        return false;

    uint64_t type = record.numbers[RECORD_TYPE];
    Span content = record.spans[RECORD_DATA];
    uint32_t checksum = type == TYPE_CHECKSUM && !log->raft_id
                            ? (uint32_t) record.numbers[RECORD_CHECKSUM]
                            : add_to_checksum(log->checksum, content.bytes, content.size);
    if (type < TYPE_METADATA || type > TYPE_SNAPSHOT || checksum != record.numbers[RECORD_CHECKSUM] ||
        !message_parse(content, &data) || (type == TYPE_ENTRY && data.numbers[ENTRY_INDEX] > log->last + 1))
        return false;

    log->checksum = checksum;
    if (type == TYPE_METADATA)
        log->raft_id = data.numbers[METADATA_RAFT_ID];
    if (type == TYPE_STATE) {
        log->term = MAX(log->term, data.numbers[STATE_TERM]);
        log->committed = data.numbers[STATE_COMMIT];
    }

    /* A new leader may replace entries, and with them all that followed. */
    if (type == TYPE_ENTRY) {
        log->term = MAX(log->term, data.numbers[ENTRY_TERM]);
        log->last = MAX(log->first, data.numbers[ENTRY_INDEX]);
    }
    return true;
}

/* 1 with a record, and 0 at the end. -ENODATA for one that is not written in full, -EBADMSG for a bad one. */
static int read_record(FileRange *range, uint8_t *bytes, SwarmLog *log) {
    uint64_t frame = 0;

    int r = range->size == 0 ? 1 : take_bytes(range, &frame, FRAME_SIZE);
    if (r <= 0 || frame == 0)
        return r > 0 ? 0 : r ?: -ENODATA;

    frame = le64toh(frame);
    uint64_t size = frame & (UINT64_MAX >> 8), padding = frame >> 63 ? frame >> 56 & 7 : 0;
    uint64_t offset = range->offset;
    if (size + padding > RECORD_SIZE_MAX)
        return -EBADMSG;
    if ((r = take_bytes(range, bytes, size + padding)) <= 0)
        return r ?: -ENODATA;
    return apply_record((Span){ bytes, size }, log)       ? 1
           : is_unfinished(bytes, size + padding, offset) ? -ENODATA
                                                          : -EBADMSG;
}

static int read_file(const char *directory, const char *name, bool is_newest, SwarmLog *log, Error *err) {
    auto_free uint8_t *bytes = xcalloc(RECORD_SIZE_MAX, 1);
    FileRange range = { 0 };
    auto_fd int fd = open_range(directory, name, &range, err);
    int r = fd;

    if (fd < 0)
        return fd;
    STR_COPY(log->newest_file, name);
    do
        log->size = range.offset;
    while ((r = read_record(&range, bytes, log)) > 0);
    if (r == 0 || (r == -ENODATA && is_newest))
        return 0;
    return r == -ENODATA || r == -EBADMSG
               ? error_set(err, -EBADMSG, "Raft's log %s is damaged at byte %" PRIu64, name, log->size)
               : error_code(err, r, "cannot read Raft's log %s", name);
}

int swarm_log_read(const char *directory, SwarmLog *ret, Error *err) {
    auto_free char *snapshots = path_join(directory, SWARM_SNAP_DIRECTORY);
    auto_free char *logs = path_join(directory, SWARM_LOG_DIRECTORY);
    auto_strlist StrList names = { 0 };

    *ret = (SwarmLog){ 0 };
    int r = read_newest_snapshot(snapshots, &ret->first, err);
    ret->last = ret->first;
    if (r >= 0)
        r = list_files(logs, ".wal", &names, err);
    for (size_t i = 0; r >= 0 && i < names.count; i++)
        r = read_file(logs, names.items[i], i + 1 == names.count, ret, err);
    if (r >= 0 && (!ret->raft_id || !ret->last || ret->committed > ret->last))
        return error_set(err, -EBADMSG, "Raft's log is missing, or lacks entries");
    return r;
}

static void add_number(Buffer *message, unsigned field, unsigned wire, uint64_t number) {
    buffer_add(message, &(uint8_t){ (uint8_t) (field << 3 | wire) }, 1);
    for (; number >= 0x80; number >>= 7)
        buffer_add(message, &(uint8_t){ (uint8_t) (number | 0x80) }, 1);
    buffer_add(message, &(uint8_t){ (uint8_t) number }, 1);
}

static void frame_commit(const SwarmLog *log, Buffer *out) {
    auto_buffer Buffer state = { 0 };
    auto_buffer Buffer record = { 0 };

    add_number(&state, STATE_TERM, WIRE_NUMBER, log->term);
    add_number(&state, STATE_COMMIT, WIRE_NUMBER, log->last);
    add_number(&record, RECORD_TYPE, WIRE_NUMBER, TYPE_STATE);
    add_number(&record, RECORD_CHECKSUM, WIRE_NUMBER, add_to_checksum(log->checksum, state.data, state.size));
    add_number(&record, RECORD_DATA, WIRE_BYTES, state.size);
    buffer_add(&record, state.data, state.size);

    uint64_t padding = (FRAME_SIZE - record.size % FRAME_SIZE) % FRAME_SIZE;
    uint64_t frame = htole64(record.size | (padding ? (0x80 | padding) << 56 : 0));
    buffer_add(out, &frame, FRAME_SIZE);
    buffer_add(out, record.data, record.size);
    buffer_add(out, &(uint64_t){ 0 }, padding);
}

int swarm_log_close(const char *directory, SwarmLog *ret, Error *err) {
    auto_buffer Buffer tail = { 0 };

    int r = swarm_log_read(directory, ret, err);
    if (r < 0)
        return r;
    if (ret->committed < ret->last)
        frame_commit(ret, &tail);

    auto_free char *path = str_printf("%s/" SWARM_LOG_DIRECTORY "/%s", directory, ret->newest_file);
    auto_fd int fd = path_open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK, "write", err);
    if (fd < 0)
        return fd;
    r = ftruncate(fd, (off_t) ret->size) < 0 ? -errno : fd_write_all(fd, tail.data, tail.size);
    return r < 0 ? error_code(err, r, "cannot write %s", path) : 0;
}
