#include "config/value.h"

#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"
#include "io/http.h"

enum {
    NAME_LENGTH_MAX = 64,
    PATH_LENGTH_MAX = 1024
};

bool name_is_valid(const char *name) {
    return str_only(name, LETTERS DIGITS "._-") && strchr(LETTERS DIGITS, name[0]) &&
           strlen(name) <= NAME_LENGTH_MAX;
}

void error_add_choices(Error *err, const char *value, const StrList *choices) {
    auto_free char *all = strlist_join(choices, ", ");
    const char *nearest = strlist_nearest(choices, value);

    /* A wrong guess is worse than none: "on" is nearest to "off". */
    error_write(err, true, "%s; use one of: %s", err->text, all);
    if (str_distance(value, nearest) <= strlen(nearest) / 2)
        error_write(err, true, "%s (did you mean %s?)", err->text, nearest);
}

static int parse_choice(const Key *key, const char *text, Value *value, Error *err) {
    auto_strlist StrList choices = { 0 };

    strlist_split(&choices, key->choices, " ");
    if (!strlist_has(&choices, text)) {
        error_write(err, true, "unknown value");
        error_add_choices(err, text, &choices);
        return -EINVAL;
    }
    strlist_add(&value->words, text);
    return 0;
}

static int parse_path(const char *text, Value *value, Error *err) {
    auto_strlist StrList parts = { 0 };

    strlist_split(&parts, text, "/");
    if (text[0] != '/' || strlist_has(&parts, ".") || strlist_has(&parts, ".."))
        return error_permanent(err, -EINVAL, "expected an absolute path without . or .. in it");
    if (strlen(text) > PATH_LENGTH_MAX)
        return error_permanent(err, -EINVAL, "a path is at most %d bytes long", PATH_LENGTH_MAX);

    auto_free char *joined = strlist_join(&parts, "/");
    strlist_addf(&value->words, "/%s", joined);
    return 0;
}

static int parse_bool(const char *text, Value *value, Error *err) {
    static const char *const spellings[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    for (size_t i = 0; i < ELEMENTS(spellings); i++)
        if (strcasecmp(text, spellings[i]) == 0) {
            value->number = i % 2;
            return 0;
        }
    return error_permanent(err, -EINVAL, "expected yes or no");
}

static int parse_units(const char *text, Value *value, Error *err) {
    strlist_split(&value->words, text, " \t,");
    FOR_EACH (unit, &value->words) {
        const char *suffix = strrchr(*unit, '.');
        if (!str_only(*unit, LETTERS DIGITS ":_.@-\\") || strlen(*unit) > 255 || suffix == *unit ||
            !STR_IN(suffix, ".service", ".socket", ".target", ".mount", ".automount", ".swap", ".timer",
                    ".path", ".device"))
            return error_permanent(err, -EINVAL, "%s is not a full unit name, such as postgresql.service",
                                   *unit);
    }
    return 0;
}

static int parse_command(const char *text, Value *value, Error *err) {
    for (const char *p = text; *p; p += strspn(p, " \t")) {
        auto_buffer Buffer word = { 0 };
        char quote = '\0';

        for (; *p && (quote || (*p != ' ' && *p != '\t')); p++) {
            if (*p == quote)
                quote = '\0';
            else if (!quote && (*p == '"' || *p == '\''))
                quote = *p;
            else
                buffer_add(&word, *p == '\\' && quote != '\'' && p[1] && strchr("\\\"' ", p[1]) ? ++p : p, 1);
        }
        if (quote)
            return error_permanent(err, -EINVAL, "a %c quote is never closed", quote);
        strlist_add(&value->words, buffer_text(&word));
    }
    return 0;
}

static int parse_by_type(const Key *key, const char *text, Value *value, Error *err) {
    switch (key->type) {
    case KEY_CHOICE:
        return parse_choice(key, text, value, err);
    case KEY_PATH:
        return parse_path(text, value, err);
    case KEY_BOOL:
        return parse_bool(text, value, err);
    case KEY_UNITS:
        return parse_units(text, value, err);
    case KEY_COMMAND:
        return parse_command(text, value, err);
    case KEY_LIST:
        strlist_split(&value->words, text, " \t,");
        return 0;
    case KEY_NUMBER:
        if (!str_to_u64(text, &value->number) || value->number < key->least || value->number > key->most)
            return error_permanent(err, -EINVAL, "expected a whole number from %" PRIu64 " to %" PRIu64,
                                   key->least, key->most);
        return 0;
    case KEY_DURATION:
        if (str_eq(text, key->choices))
            value->number = 0;
        else if (str_ends_with(text, "M") && !duration_parse(text, &value->number))
            return error_permanent(err, -EINVAL, "M could be minutes or months; write min, or d for days");
        else if (!duration_parse(text, &value->number) || value->number < key->least ||
                 value->number > key->most)
            return error_permanent(err, -EINVAL, "expected a time such as 90s or 15min, from %s to %s%s%s",
                                   duration_text(key->least).text, duration_text(key->most).text,
                                   key->choices ? ", or " : "", key->choices ?: "");
        return 0;
    case KEY_NAME:
        if (!name_is_valid(text))
            return error_permanent(err, -EINVAL, "expected " NAME_RULE);
        break;
    case KEY_URL:
        if (!url_is_http(text))
            return error_permanent(err, -EINVAL, "expected an http:// or https:// URL");
        break;
    case KEY_PAIRS:
        if (text[0] == '=' || text[strcspn(text, "= \t")] != '=')
            return error_permanent(err, -EINVAL, "expected name=value");
        break;
    case KEY_TEXT:
        break;
    }
    strlist_add(&value->words, text);
    return 0;
}

int value_parse(const Key *key, const char *text, Value *value, Error *err) {
    int r = parse_by_type(key, text, value, err);

    if (r >= 0 && value->words.count > LIST_LENGTH_MAX)
        r = error_permanent(err, -EINVAL, "a list has at most %d items", LIST_LENGTH_MAX);
    return r;
}

bool key_accumulates(const Key *key) {
    return key->type == KEY_LIST || key->type == KEY_UNITS || key->type == KEY_PAIRS;
}

void value_store(const Key *key, const Value *value, void *section_struct) {
    void *field = (char *) section_struct + key->offset;

    if (key_accumulates(key) || key->type == KEY_COMMAND)
        *(StrList *) field = value->words;
    else if (key->type == KEY_BOOL)
        *(bool *) field = value->number != 0;
    else if (key->type == KEY_NUMBER || key->type == KEY_DURATION)
        *(uint64_t *) field = value->number;
    else
        *(const char **) field = value->words.count > 0 ? value->words.items[0] : NULL;
}
