/* The input is what a client sends to the health port. Its first byte says how finely it is cut up. */
#include "fuzz.h"

/* The source itself, to drive one connection without a port or a thread. */
#include "steps/health/health.c" /* NOLINT(bugprone-suspicious-include) */

void fuzz_health(const char *data, size_t size) {
    static Health health = { .live = true };
    size_t piece = size > 0 ? 1 + 8 * (uint8_t) data[0] : 1;
    char answered[1024] = "";
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    Connection connection = { .fd = ends[0] };
    for (size_t at = 1; at < size; at += piece) {
        REQUIRE(send(ends[1], data + at, MIN(piece, size - at), 0) > 0);
        receive(&health, &connection);
    }

    bool got_reply = recv(ends[1], answered, sizeof(answered) - 1, 0) > 0;
    REQUIRE(got_reply == connection.answered && (got_reply || size <= REQUEST_SIZE_MAX + 1));
    REQUIRE(!got_reply || (str_after(answered, "HTTP/1.1 ") && !strstr(answered + 1, "HTTP/1.1 ")));
    REQUIRE(!str_after(answered, "HTTP/1.1 200") || !memmem(data, MIN(size, 12), " /ready", 7));
    close_fd(&ends[0]);
    close_fd(&ends[1]);
}
