/* The input is the stream in which etcd sends a snapshot. Its first byte says how finely it is cut up. */
#include "fuzz.h"

/* The source itself, to reach the stream's reader without a data directory. */
#include "engine/etcd/snapshot.c" /* NOLINT(bugprone-suspicious-include) */

void fuzz_snapshot(const char *data, size_t size) {
    auto_fd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    size_t piece = size > 0 ? 1 + (uint8_t) data[0] : 1;
    Stream stream = { .fd = nowhere };
    Error err = { 0 };
    int r = 0;

    for (size_t at = 1; r >= 0 && at < size; at += piece)
        r = explained(take_piece(&stream, data + at, MIN(piece, size - at), &err), &err);
    REQUIRE(stream.size <= size);
    buffer_clear(&stream.line);
}
