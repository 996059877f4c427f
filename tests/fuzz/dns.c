/* The input is a resolver's reply. */
#include <resolv.h>

#include "fuzz.h"

#include "io/dns.h"

static const char *reply_bytes;
static size_t reply_size;

int __wrap_res_nsend(res_state state, const unsigned char *query, int size, unsigned char *reply, int room);

int __wrap_res_nsend(UNUSED res_state state, UNUSED const unsigned char *query, UNUSED int size,
                     unsigned char *reply, int room) {
    size_t given = MIN(reply_size, (size_t) room);

    memcpy(reply, reply_bytes, given);
    return (int) given;
}

void fuzz_dns(const char *data, size_t size) {
    reply_bytes = data;
    reply_size = size;
    for (DnsType type = DNS_IPV4; type <= DNS_SERVICE; type++) {
        auto_strlist StrList records = { 0 };
        Error err = { 0 };

        (void) explained(dns_look_up("127.0.0.1:1", "peers.test", type, &records, &err), &err);
        REQUIRE(records.count <= 256);
    }
}
