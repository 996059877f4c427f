#include "canned.h"

#include "fuzz.h"

#include "cloud/drive/drive.h"
#include "config/config.h"
#include "io/http.h"

#define SEPARATOR "\n=== "

/* Far more than the limits on pages and retries let one input cause. */
enum {
    REQUESTS_MAX = 20000
};

static Buffer replies;
static unsigned requests;
static Usec now;

typeof(http_send) __wrap_http_send;
typeof(http_send_all) __wrap_http_send_all;
typeof(drive_read_file) __wrap_drive_read_file;
typeof(clock_now) __wrap_clock_now;
typeof(clock_left) __wrap_clock_left;
typeof(clock_sleep) __wrap_clock_sleep;

void canned_replies_set(const char *data, size_t size) {
    buffer_clear(&replies);
    buffer_add_text(&replies, "\n");
    buffer_add(&replies, data, size);
    requests = 0;
    now = HOUR;
}

static const char *find_separator(const char *from) {
    const char *end = replies.data + replies.size;

    return memmem(from, (size_t) (end - from), SEPARATOR, strlen(SEPARATOR)) ?: end;
}

/* `text` is at the line break before the headers. */
static void fill_reply(const char *text, const char *end, HttpReply *reply) {
    const char *blank = memmem(text, (size_t) (end - text), "\n\n", 2);
    auto_free char *headers = str_ndup(text, (size_t) ((blank ?: end) - text));

    strlist_split(&reply->headers, headers, "\r\n");
    if (blank)
        buffer_add(&reply->body, blank + 2, (size_t) (end - blank - 2));
}

void __wrap_http_send_all(Http *http, HttpExchange *exchanges, size_t count) {
    for (HttpExchange *each = exchanges; each < exchanges + count; each++)
        each->result = __wrap_http_send(http, &each->request, &each->reply, &each->err);
}

int __wrap_http_send(UNUSED Http *http, const HttpRequest *request, HttpReply *reply, Error *err) {
    auto_free char *asked = str_printf("%s %s %.*s", request->method ?: "GET", request->url,
                                       (int) request->body_size, request->body ?: "");

    REQUIRE(++requests < REQUESTS_MAX);
    now += SECOND;
    http_reply_clear(reply);
    for (const char *at = find_separator(replies.data); *at; at = find_separator(at + 1)) {
        const char *line = at + strlen(SEPARATOR), *line_end = strchrnul(line, '\n');
        if (line_end - line < 5 || strspn(line, DIGITS) != 3 ||
            !memmem(asked, strlen(asked), line + 4, (size_t) (line_end - line - 4)))
            continue;
        reply->status = strtol(line, NULL, 10);
        fill_reply(line_end, find_separator(line_end), reply);
        return 0;
    }
    return error_set(err, -ECONNREFUSED, "no canned reply");
}

/* The disks of the machine that runs the fuzzer are never looked at. */
int __wrap_drive_read_file(UNUSED const Config *config, UNUSED const char *label, UNUSED const char *path,
                           UNUSED size_t limit, UNUSED Buffer *out, Error *err) {
    return error_set(err, -ENODEV, "no drive");
}

Usec __wrap_clock_now(void) {
    return now;
}

Usec __wrap_clock_left(Usec deadline) {
    return deadline > now ? deadline - now : 0;
}

/* No reply may make muster sleep through its deadline. */
void __wrap_clock_sleep(Usec duration) {
    REQUIRE(duration <= 15 * MINUTE);
    now += duration;
}

Config *canned_config(const char *sections) {
    auto_sources Sources sources = { 0 };
    auto_buffer Buffer text = { 0 };
    Config *config = NULL;
    Error err;

    buffer_printf(&text, "%s[Endpoints]\n", sections);
    FOR_EACH_TABLE (table)
        for (const Key *key = table->keys; key->name; key++)
            if (str_eq(key_section(table, key), "Endpoints") && key->type == KEY_URL)
                buffer_printf(&text, "%s=http://127.0.0.1:1\n", key->name);
    REQUIRE(sources_add(&sources, "canned", text.data, text.size, &err) >= 0);
    REQUIRE(config_parse(&sources, &config, &err) >= 0);
    return config;
}
