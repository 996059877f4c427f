/* Preloaded into muster, this counts everything that it changes in the world, and strikes right after one.
 *
 *   FAULT_LOG   a file that gets one line for each change, from all of muster's processes
 *   FAULT_ONLY  if set, only changes to a path or URL with this in it count
 *   FAULT_AT    the line after which to strike
 *   FAULT_KIND  kill (that process), power (its whole group), or lose (the reply; only requests count) */
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool kind_is(const char *kind) {
    return strcmp(getenv("FAULT_KIND") ?: "", kind) == 0;
}

static long append_and_count(const char *verb, const char *object) {
    FILE *log = fopen(getenv("FAULT_LOG") ?: "", "a+e");
    long lines = 0;

    if (!log)
        abort();
    (void) fprintf(log, "%s %s\n", verb, object);
    rewind(log);
    for (int c; (c = getc(log)) != EOF;)
        lines += c == '\n';
    (void) fclose(log);
    return lines;
}

/* True when the reply is to be lost. */
static bool after_change(const char *verb, const char *object) {
    if (!strstr(object, getenv("FAULT_ONLY") ?: "") ||
        append_and_count(verb, object) != strtol(getenv("FAULT_AT") ?: "0", NULL, 10))
        return false;
    if (!kind_is("lose"))
        (void) kill(kind_is("power") ? 0 : getpid(), SIGKILL);
    return true;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int renameat(int from_directory, const char *from, int directory, const char *name) {
    char link[32], parent[PATH_MAX] = "", to[2 * PATH_MAX];

    (void) snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
    (void) snprintf(to, sizeof(to), "%s/%s", readlink(link, parent, sizeof(parent) - 1) < 0 ? "." : parent,
                    name);

    int result = renameat2(from_directory, from, directory, name, 0);
    bool lasts = !strstr(to, "/run/") || strstr(to, ".service");

    if (result == 0 && lasts && !kind_is("lose"))
        (void) after_change("write", to);
    return result;
}

CURLcode curl_easy_perform(CURL *curl) {
    CURLcode (*real)(CURL *) = (CURLcode(*)(CURL *)) dlsym(RTLD_NEXT, "curl_easy_perform");
    CURLcode (*get)(CURL *, CURLINFO, ...) =
        (CURLcode(*)(CURL *, CURLINFO, ...)) dlsym(RTLD_NEXT, "curl_easy_getinfo");
    const char *method = "", *url = "";
    long status = 0;

    CURLcode result = real(curl);
    (void) get(curl, CURLINFO_EFFECTIVE_METHOD, &method);
    (void) get(curl, CURLINFO_EFFECTIVE_URL, &url);
    (void) get(curl, CURLINFO_RESPONSE_CODE, &status);

    bool only_reads = strcmp(method, "GET") == 0 || strstr(url, "/status") || strstr(url, "/range") ||
                      strstr(url, "/list") || strstr(url, "/alarm");
    return status / 100 == 2 && !only_reads && after_change(method, url) ? CURLE_OPERATION_TIMEDOUT : result;
}
