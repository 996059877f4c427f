#include "base/strings.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <stdio.h>
#include <systemd/sd-id128.h>

#include "base/buffer.h"
#include "base/memory.h"

const char *str_after(const char *text, const char *prefix) {
    size_t size = strlen(prefix);

    return text && strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool str_ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), suffix_size = strlen(suffix);

    return size >= suffix_size && str_eq(text + size - suffix_size, suffix);
}

bool str_only(const char *text, const char *characters) {
    return !str_empty(text) && text[strspn(text, characters)] == '\0';
}

bool str_is_uuid(const char *text) {
    return text && strlen(text) == 36 && sd_id128_from_string(text, NULL) >= 0;
}

char *str_dup(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *str_ndup(const char *text, size_t size) {
    return must(strndup(text, size));
}

char *str_vprintf(const char *format, va_list args) {
    char *text = NULL;

    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *str_printf(const char *format, ...) {
    va_list args;

    va_start(args, format);
    char *text = str_vprintf(format, args);
    va_end(args);
    return text;
}

void str_copy(char *out, size_t size, const char *text) {
    size_t kept = text ? strnlen(text, size - 1) : 0;

    /* Cut between characters: half of one would make a JSON document unreadable. */
    while (kept > 0 && (text[kept] & 0xc0) == 0x80)
        kept--;
    memmove(out, text ?: "", kept);
    out[kept] = '\0';
}

void str_vformat(char *out, size_t size, const char *format, va_list args) {
    /* Built aside, because an argument may be `out` itself. */
    auto_free char *text = str_vprintf(format, args);

    str_copy(out, size, text);
}

void str_format(char *out, size_t size, const char *format, ...) {
    va_list args;

    va_start(args, format);
    str_vformat(out, size, format, args);
    va_end(args);
}

void str_replace(char **slot, const char *text) {
    char *copy = str_dup(text);

    free(*slot);
    *slot = copy;
}

char *str_lower(char *text) {
    for (char *p = text; p && *p; p++)
        *p = (char) tolower((unsigned char) *p);
    return text;
}

char *str_trim(char *text) {
    const char *start = text + strspn(text, WHITESPACE);
    size_t size = strlen(start);

    while (size > 0 && strchr(WHITESPACE, start[size - 1]))
        size--;
    memmove(text, start, size);
    text[size] = '\0';
    return text;
}

const char *str_skip_bom(const char *text) {
    return str_after(text, "\xef\xbb\xbf") ?: text;
}

/* The length of the UTF-8 character here, or 0. */
static size_t decode_utf8(const unsigned char *p, unsigned long *ret) {
    int length = UTF8_getc(p, (int) strnlen((const char *) p, 4), ret);

    return length > 0 && *ret <= 0x10ffff && (*ret < 0xd800 || *ret > 0xdfff) ? (size_t) length : 0;
}

bool str_is_utf8(const char *text, size_t size) {
    unsigned long point = 0;

    for (size_t at = 0, length; at < size; at += length)
        if ((length = decode_utf8((const unsigned char *) text + at, &point)) == 0)
            return false;
    return true;
}

static size_t printable_length(const unsigned char *p) {
    unsigned long point = 0;
    size_t length = decode_utf8(p, &point);
    bool unseen = point < ' ' || (point >= 0x7f && point <= 0xa0) || (point >= 0x2000 && point <= 0x200f) ||
                  (point >= 0x2028 && point <= 0x202f) || point == 0xfeff;

    return unseen ? 0 : length;
}

char *str_visible(const char *text) {
    Buffer out = { 0 };

    for (const unsigned char *p = (const unsigned char *) text; *p;) {
        size_t length = printable_length(p);
        if (length > 0)
            buffer_add(&out, p, length);
        else
            buffer_printf(&out, "\\x%02x", *p);
        p += length ?: 1;
    }
    return buffer_take(&out);
}

bool str_to_u64(const char *text, uint64_t *ret) {
    uint64_t value = 0;

    if (!str_only(text, DIGITS))
        return false;
    for (; *text; text++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *text - '0', &value))
            return false;
    *ret = value;
    return true;
}

static void strlist_consume(StrList *list, char *text) {
    list->items = xreallocarray(list->items, list->count + 2, sizeof(char *));
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strlist_add(StrList *list, const char *text) {
    strlist_consume(list, str_dup(text));
}

void strlist_addf(StrList *list, const char *format, ...) {
    va_list args;

    va_start(args, format);
    strlist_consume(list, str_vprintf(format, args));
    va_end(args);
}

void strlist_extend(StrList *list, const StrList *more) {
    for (size_t i = 0; more && i < more->count; i++)
        strlist_add(list, more->items[i]);
}

void strlist_split(StrList *list, const char *text, const char *separators) {
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t size = strcspn(text, separators);
        strlist_consume(list, str_ndup(text, size));
        text += size;
    }
}

bool strlist_has(const StrList *list, const char *text) {
    FOR_EACH (item, list)
        if (str_eq(*item, text))
            return true;
    return false;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *) a, *(char *const *) b);
}

void strlist_sort(StrList *list) {
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(char *), compare_texts);
}

char *strlist_join(const StrList *list, const char *separator) {
    Buffer out = { 0 };

    FOR_EACH (item, list)
        buffer_printf(&out, "%s%s", item == list->items ? "" : separator, *item);
    return buffer_take(&out);
}

void strlist_clear(StrList *list) {
    FOR_EACH (item, list)
        free(*item);
    free(list->items);
    *list = (StrList){ 0 };
}

size_t str_distance(const char *a, const char *b) {
    size_t width = strlen(b);
    auto_free size_t *row = xcalloc(width + 1, sizeof(size_t));

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (tolower((unsigned char) *a) != tolower((unsigned char) b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

const char *strlist_nearest(const StrList *candidates, const char *word) {
    const char *nearest = NULL;
    size_t best = SIZE_MAX;

    FOR_EACH (candidate, candidates) {
        size_t distance = str_distance(word, *candidate);
        if (distance < best) {
            best = distance;
            nearest = *candidate;
        }
    }
    return nearest;
}
