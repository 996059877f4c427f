/* Every step checks the configuration's URLs, so this does without libcurl, which is slow to load. */
#include <arpa/inet.h>
#include <inttypes.h>

#include "io/http.h"

static bool is_host(const char *host) {
    struct in6_addr address;

    if (host[0] != '[')
        return str_only(host, LETTERS DIGITS "-._");

    auto_free char *inside = str_ndup(host + 1, strcspn(host + 1, "%]"));
    return str_ends_with(host, "]") && inet_pton(AF_INET6, inside, &address) == 1;
}

/* "host[:port]", without user and password; NULL unless the URL is a sound http:// or https:// one. */
static char *server_of(const char *url) {
    const char *rest = str_after(url, "http://") ?: str_after(url, "https://");

    if (!rest || strpbrk(url, WHITESPACE))
        return NULL;

    auto_free char *authority = str_ndup(rest, strcspn(rest, "/?#"));
    const char *at = strchr(authority, '@'), *server = at ? at + 1 : authority;
    const char *colon = strchr(strchr(server, ']') ?: server, ':');
    auto_free char *host = str_ndup(server, colon ? (size_t) (colon - server) : strlen(server));
    uint64_t port = 1;
    if (!is_host(host) || (colon && !str_to_u64(colon + 1, &port)) || port == 0 || port > UINT16_MAX)
        return NULL;
    return str_dup(server);
}

char *url_origin(const char *url) {
    auto_free char *server = server_of(url);

    return server ? str_printf("%.*s://%s", (int) strcspn(url, ":"), url, server) : str_dup("an invalid URL");
}

bool url_is_http(const char *url) {
    auto_free char *server = server_of(url);

    return server != NULL;
}

char *host_and_port(const char *host, uint64_t port) {
    return str_printf(strchr(host, ':') ? "[%s]:%" PRIu64 : "%s:%" PRIu64, host, port);
}
