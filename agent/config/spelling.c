#include "config/spelling.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"

#define SEPARATORS " \t,"

typedef struct Quoted {
    const char *inside, *after; /* `after` is NULL if the quote is never closed */
    size_t size;
} Quoted;

/* False unless a quote opens here. Word processors and chat programs put the curly ones. */
static bool read_quoted(const char *text, Quoted *ret) {
    static const char *const pairs[][2] = { { "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" } };

    for (size_t i = 0; i < ELEMENTS(pairs); i++) {
        const char *inside = str_after(text, pairs[i][0]), *end = inside ? strstr(inside, pairs[i][1]) : NULL;
        *ret = (Quoted){ inside, end ? end + strlen(pairs[i][1]) : NULL, end ? (size_t) (end - inside) : 0 };
        if (inside)
            return true;
    }
    return false;
}

char *spelling_unquote(char *text) {
    Quoted quoted;

    if (read_quoted(text, &quoted) && str_eq(quoted.after, "")) {
        memmove(text, quoted.inside, quoted.size);
        text[quoted.size] = '\0';
    }
    return text;
}

static bool is_list(const Key *key) {
    return key->type == KEY_LIST || key->type == KEY_UNITS;
}

/* Where a shell would have needed them: round an item, after `serial:`, and after a pair's name. */
static bool quote_may_open(const Key *key, const char *text, const char *at) {
    if (at == text)
        return true;
    if (key->type == KEY_PAIRS)
        return !key->literal && at - 1 == strchr(text, '=');
    return key->has_forms ? strchr(SEPARATORS ":=", at[-1]) != NULL
                          : is_list(key) && strchr(SEPARATORS, at[-1]);
}

static int take_quotes_off(const Key *key, const char *text, Buffer *out, Error *err) {
    const char *ends = key->has_forms || is_list(key) ? SEPARATORS : "";

    for (const char *p = text; *p;) {
        Quoted quoted;
        bool opens = quote_may_open(key, text, p) && read_quoted(p, &quoted);
        if (!opens || !quoted.after || !strchr(ends, *quoted.after)) {
            if (opens && p == text)
                return error_permanent(err, -EINVAL, "%s",
                                       quoted.after ? "quotes must stand round the whole value"
                                                    : "a quote is never closed");
            buffer_add(out, p++, 1);
            continue;
        }
        if (is_list(key) && (p > text || *quoted.after) && strcspn(quoted.inside, SEPARATORS) < quoted.size)
            return error_permanent(err, -EINVAL, "an item cannot hold a space or a comma, even in quotes");
        buffer_add(out, quoted.inside, quoted.size);
        p = quoted.after;
    }
    return 0;
}

/* The size of the fixed word that an item is, or that stands before its colon. A path, a host name and an
 * IPv6 address have none. */
static size_t form_size(const char *item, const char *ends) {
    size_t size = strspn(item, LETTERS DIGITS "-");

    if (item[size] == ':')
        return strspn(item, HEX_DIGITS "ABCDEF") == size ? 0 : size;
    return strchr(ends, item[size]) ? size : 0;
}

static void lower_forms(const Key *key, char *text) {
    const char *ends = is_list(key) ? SEPARATORS : "";
    size_t first = form_size(text, ends);

    for (char *item = text; *item; item += strspn(item, SEPARATORS)) {
        /* In Device=, a space may be part of a label, or come before an array's next member. */
        size_t size = is_list(key) || strncasecmp(item, text, first + 1) == 0 ? form_size(item, ends) : 0;
        for (size_t i = 0; i < size; i++)
            item[i] = (char) tolower((unsigned char) item[i]);
        item += strcspn(item, SEPARATORS);
    }
}

static void use_own_word(const Key *key, char **text) {
    auto_strlist StrList words = { 0 };
    auto_strlist StrList synonyms = { 0 };

    strlist_split(&words, key->choices ?: "", " ");
    FOR_EACH (word, &words)
        if (strcasecmp(*word, *text) == 0 ||
            (STR_IN(*word, "off", "never") && (!strcasecmp(*text, "no") || !strcasecmp(*text, "false"))))
            str_replace(text, *word);

    strlist_split(&synonyms, key->synonyms ?: "", " =");
    for (size_t i = 0; i + 1 < synonyms.count; i += 2)
        if (strcasecmp(synonyms.items[i], *text) == 0)
            str_replace(text, synonyms.items[i + 1]);
}

/* Other INI dialects would drop it; taking it as part of the value would be a silent misreading. */
static bool has_comment(const char *text) {
    return strstr(text, " #") || strstr(text, "\t#") || strstr(text, " ;") || strstr(text, "\t;");
}

int spelling_clean(const Key *key, const char *text, char **ret, Error *err) {
    auto_free char *clean = str_dup(text);
    Quoted quoted;

    /* A command has quotes of its own. No program's name starts with a dash, so those are options. */
    if (key->type == KEY_COMMAND) {
        if (read_quoted(text, &quoted) && quoted.inside[0] == '-')
            str_trim(spelling_unquote(clean));
    } else
        for (size_t before = SIZE_MAX; strlen(clean) < before;) {
            auto_buffer Buffer bare = { 0 };
            before = strlen(clean);
            if (has_comment(clean))
                return error_permanent(err, -EINVAL, "a comment must stand on its own line");
            if (take_quotes_off(key, clean, &bare, err) < 0)
                return -EINVAL;
            str_replace(&clean, buffer_text(&bare));
            str_trim(clean);
        }
    if (strcmp(clean, text) != 0 && str_ends_with(clean, "\\"))
        return error_permanent(err, -EINVAL,
                               "a backslash does not escape a quote; use the other kind of quote");

    /* A flag as it is copied from a command line. */
    if (key->type == KEY_PAIRS && !key->literal && str_after(clean, "--") &&
        islower((unsigned char) clean[2]))
        memmove(clean, clean + 2, strlen(clean) - 1);
    if (key->has_forms || key->type == KEY_URL)
        lower_forms(key, clean);
    use_own_word(key, &clean);
    *ret = TAKE(clean);
    return 0;
}

const char *spelling_doubt_template(const char *text) {
    const char *open = strstr(text, "${") ?: strstr(text, "{{");

    return open && strchr(open, '}') ? "it holds a placeholder that no template has filled in" : NULL;
}

const char *spelling_doubt(const Key *key, const char *text) {
    const char *equals = strchr(text, '=');
    Quoted quoted;

    if (key->type == KEY_PAIRS && equals && read_quoted(equals + 1, &quoted))
        return "the quotes become part of the value";
    if (key->type == KEY_COMMAND && read_quoted(text, &quoted) && str_eq(quoted.after, "") &&
        strchr(text, ' '))
        return "the quotes make one word of all of it, which is taken as the program's name";

    /* A shell has placeholders of its own. */
    return key->type == KEY_COMMAND && strstr(text, "sh -") ? NULL : spelling_doubt_template(text);
}
