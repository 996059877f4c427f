/* The input is a file of a Swarm manager's log, and then a manager's key file. */
#include <sys/mman.h>

#include "fuzz.h"

#include "engine/swarm/lock.h"

/* The source itself, to reach the records' reader without a data directory. */
#include "engine/swarm/log.c" /* NOLINT(bugprone-suspicious-include) */

void fuzz_swarm_log(const char *data, size_t size) {
    static uint8_t bytes[RECORD_SIZE_MAX];
    auto_fd int fd = memfd_create("log", MFD_CLOEXEC);
    FileRange range = { .fd = fd, .size = size };
    SwarmLog log = { 0 };
    uint64_t records = 0;

    REQUIRE(fd_write_all(fd, data, size) >= 0);
    while (read_record(&range, bytes, &log) > 0)
        records++;
    REQUIRE(log.last <= records);

    auto_free char *text = str_ndup(data, size);
    auto_buffer Buffer key = { 0 };
    bool opened = swarm_key_unlock(text, "SWMKEY-1-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", &key);
    REQUIRE(opened == (key.size > 0));
}
