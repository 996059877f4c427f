#include <curl/curl.h>
#include <inttypes.h>

#include "base/memory.h"
#include "io/http.h"

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

/* NULL unless the URL is a sound http:// or https:// one. */
static char *origin_of(const char *url) {
    const char *rest = str_after(url, "http://") ?: str_after(url, "https://");
    CLEANUP(curl_url_cleanupp) CURLU *parsed = must(curl_url());
    CLEANUP(curl_freep) char *host = NULL;
    CLEANUP(curl_freep) char *port = NULL;

    /* libcurl passes over a third slash and an empty port, and some of its releases over a space. */
    if (!rest || rest[0] == '/' || strpbrk(url, WHITESPACE) || (rest + strcspn(rest, "/?#"))[-1] == ':' ||
        curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) != CURLUE_OK)
        return NULL;
    (void) curl_url_get(parsed, CURLUPART_PORT, &port, 0);
    if (str_eq(port, "0") || (host[0] != '[' && !str_only(host, LETTERS DIGITS "-._")))
        return NULL;
    return str_printf("%.*s%s%s%s", (int) (rest - url), url, host, port ? ":" : "", port ?: "");
}

char *url_origin(const char *url) {
    return origin_of(url) ?: str_dup("an invalid URL");
}

bool url_is_http(const char *url) {
    auto_free char *origin = origin_of(url);

    return origin != NULL;
}

char *host_and_port(const char *host, uint64_t port) {
    return str_printf(strchr(host, ':') ? "[%s]:%" PRIu64 : "%s:%" PRIu64, host, port);
}
