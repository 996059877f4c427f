#include "base/redact.h"

#include <ctype.h>

#include "base/buffer.h"

#define BASE64 LETTERS DIGITS "+/"
#define NAME LETTERS DIGITS "_-"
#define QUOTES "\"'\\"

/* The length of an AWS secret key, and less than a line of PEM. */
enum {
    BASE64_RUN_MIN = 40,
    AWS_KEY_ID_SIZE = 20
};

/* A secret found at some place: the bytes that stay before it, then those that go. */
typedef struct Finding {
    size_t kept, hidden;
} Finding;

/* `previous` is the character before `at`, or a newline at the start. */
typedef Finding (*Finder)(const char *at, char previous);

static Finding find_private_key(const char *at, UNUSED char previous) {
    const char *label = str_after(at, "-----BEGIN ");

    if (!label || !memmem(label, strcspn(label, "-\n"), "PRIVATE KEY", strlen("PRIVATE KEY")))
        return (Finding){ 0 };

    /* A key that was cut short must not take the rest of the log with it. */
    const char *end = memmem(label, strnlen(label, 16 * KIB), "-----END ", strlen("-----END "));
    if (!end)
        return (Finding){ 0, strcspn(at, "\n") };
    end += strlen("-----END ");
    end += strspn(end, LETTERS " ");
    return (Finding){ 0, (size_t) (end - at) + strspn(end, "-") };
}

static Finding find_swarm_token(const char *at, UNUSED char previous) {
    bool found = str_after(at, "SWMTKN-") || str_after(at, "SWMKEY-");

    return (Finding){ 0, found ? strspn(at, BASE64 "-=") : 0 };
}

static Finding find_aws_key_id(const char *at, char previous) {
    bool found = !isalnum((unsigned char) previous) && (str_after(at, "AKIA") || str_after(at, "ASIA")) &&
                 strspn(at, LETTERS DIGITS) == AWS_KEY_ID_SIZE;

    return (Finding){ 0, found ? AWS_KEY_ID_SIZE : 0 };
}

/* Hashes and ids are in one case, so they stay. */
static Finding find_base64(const char *at, char previous) {
    size_t size = strchr(BASE64, previous) ? 0 : strspn(at, BASE64);
    bool upper = false, lower = false;

    if (size < BASE64_RUN_MIN)
        return (Finding){ 0 };
    for (size_t i = 0; i < size; i++) {
        upper = upper || isupper((unsigned char) at[i]);
        lower = lower || islower((unsigned char) at[i]);
    }
    return (Finding){ 0, upper && lower ? size + strspn(at + size, "=") : 0 };
}

/* Up to the last @, since people paste keys that hold slashes. */
static Finding find_url_user(const char *at, UNUSED char previous) {
    const char *rest = str_after(at, "://");
    const char *sign = rest ? memrchr(rest, '@', strcspn(rest, WHITESPACE QUOTES)) : NULL;

    return sign ? (Finding){ strlen("://"), (size_t) (sign - rest) } : (Finding){ 0 };
}

static Finding find_url_query(const char *at, char previous) {
    bool found =
        at[0] == '?' && !isspace((unsigned char) previous) && at[1 + strspn(at + 1, NAME ".")] == '=';

    return found ? (Finding){ 1, strcspn(at + 1, WHITESPACE "\"'") } : (Finding){ 0 };
}

static bool name_ends_with(const char *name, size_t size, const char *ending) {
    return size >= strlen(ending) && strncasecmp(name + size - strlen(ending), ending, strlen(ending)) == 0;
}

static bool is_secret_name(const char *name, size_t size) {
    static const char *const endings[] = { "password",     "passwd",     "secret",     "token",
                                           "signature",    "credential", "secret_key", "secretkey",
                                           "access_key",   "accesskey",  "api_key",    "apikey",
                                           "authorization" };

    for (size_t i = 0; i < ELEMENTS(endings); i++)
        if (name_ends_with(name, size, endings[i]))
            return true;
    return false;
}

/* name=value, "name": "value" and Name: value. */
static Finding find_named_value(const char *at, char previous) {
    size_t size = strchr(NAME, previous) ? 0 : strspn(at, NAME);

    if (!is_secret_name(at, size))
        return (Finding){ 0 };

    const char *sign = at + size + strspn(at + size, QUOTES " ");
    if (sign[0] != '=' && sign[0] != ':')
        return (Finding){ 0 };

    const char *value = sign + 1 + strspn(sign + 1, " ");
    size_t quotes = strspn(value, "\\");
    const char quote[] = { value[quotes], '\n', '\0' };
    if (quote[0] == '"' || quote[0] == '\'')
        return (Finding){ (size_t) (value - at) + quotes + 1, strcspn(value + quotes + 1, quote) };

    bool is_header = name_ends_with(at, size, "authorization");
    return (Finding){ (size_t) (value - at), strcspn(value, is_header ? "\n" : WHITESPACE) };
}

static Finding find_secret(const char *at, char previous, const StrList *known) {
    static const Finder finders[] = { find_private_key, find_swarm_token, find_aws_key_id, find_named_value,
                                      find_url_user,    find_url_query,   find_base64 };
    Finding found = { 0 };

    FOR_EACH (secret, known)
        if (**secret == at[0] && strlen(*secret) >= SECRET_SIZE_MIN && str_after(at, *secret))
            found.hidden = MAX(found.hidden, strlen(*secret));
    for (size_t i = 0; found.hidden == 0 && i < ELEMENTS(finders); i++)
        found = finders[i](at, previous);
    return found;
}

static void add_visible_line(Buffer *out, Buffer *line) {
    auto_free char *raw = buffer_take(line);
    auto_free char *visible = str_visible(raw);

    buffer_add_text(out, visible);
}

char *redact(const char *text, const StrList *known) {
    auto_buffer Buffer line = { 0 };
    Buffer out = { 0 };

    for (const char *at = text; *at;) {
        Finding found = find_secret(at, (char) (at == text ? '\n' : at[-1]), known);
        if (found.hidden > 0) {
            buffer_add(&line, at, found.kept);
            buffer_add_text(&line, REDACTED);
            at += found.kept + found.hidden;
        } else if (*at == '\n') {
            add_visible_line(&out, &line);
            buffer_add(&out, at++, 1);
        } else
            buffer_add(&line, at++, 1);
    }
    add_visible_line(&out, &line);
    return buffer_take(&out);
}
