/* Defines the few functions of libcurl that muster calls, and hands each call on. */
#define CURL_DISABLE_TYPECHECK
#include "io/libcurl.h"

#include <dlfcn.h>
#include <stdarg.h>

#include "base/memory.h"

#define SONAME "libcurl.so.4"
#define REAL(name) ((typeof(&(name))) must(dlsym(library, #name)))

static void *library;

/* libcurl may bring GnuTLS along for LDAP and RTMP, and setting that up costs a MiB. This is GnuTLS's own
 * GNUTLS_SKIP_GLOBAL_INIT; a libcurl that uses it for HTTPS sets it up itself. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): GnuTLS chooses the name */
int _gnutls_global_init_skip(void);

int _gnutls_global_init_skip(void) {
    return 1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int libcurl_load(Error *err) {
    library = library ?: dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
    return library ? 0 : error_permanent(err, -ELIBACC, "%s; install libcurl", dlerror());
}

CURL *curl_easy_init(void) {
    return REAL(curl_easy_init)();
}

void curl_easy_cleanup(CURL *curl) {
    REAL(curl_easy_cleanup)(curl);
}

void curl_easy_reset(CURL *curl) {
    REAL(curl_easy_reset)(curl);
}

CURLcode curl_easy_perform(CURL *curl) {
    return REAL(curl_easy_perform)(curl);
}

const char *curl_easy_strerror(CURLcode code) {
    return REAL(curl_easy_strerror)(code);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the names vary with the version */
struct curl_slist *curl_slist_append(struct curl_slist *list, const char *data) {
    return REAL(curl_slist_append)(list, data);
}

void curl_slist_free_all(struct curl_slist *list) {
    REAL(curl_slist_free_all)(list);
}

/* An option's number tells the type of its value. */
CURLcode(curl_easy_setopt)(CURL *curl, CURLoption option, ...) {
    typeof(&curl_easy_setopt) set = REAL(curl_easy_setopt);
    CURLcode code;
    va_list args;

    va_start(args, option);
    if (option < CURLOPTTYPE_OBJECTPOINT)
        code = set(curl, option, va_arg(args, long)); /* NOLINT(bugprone-branch-clone): the types differ */
    else if (option >= CURLOPTTYPE_OFF_T && option < CURLOPTTYPE_BLOB)
        code = set(curl, option, va_arg(args, curl_off_t));
    else
        code = set(curl, option, va_arg(args, void *));
    va_end(args);
    return code;
}

CURLcode(curl_easy_getinfo)(CURL *curl, CURLINFO info, ...) {
    va_list args;

    va_start(args, info);
    void *result = va_arg(args, void *);
    va_end(args);
    return REAL(curl_easy_getinfo)(curl, info, result);
}
