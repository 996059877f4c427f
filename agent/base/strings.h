/* Text and lists of text. Every `char *` returned belongs to the caller. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/macro.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WHITESPACE " \t\r\n"

/* NULL equals only NULL. */
static inline bool str_eq(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool str_empty(const char *text) {
    return !text || !text[0];
}

/* What follows the prefix, or NULL when `text` does not start with it. */
const char *str_after(const char *text, const char *prefix);
bool str_ends_with(const char *text, const char *suffix);

/* True when `text` is not empty and holds nothing but these characters. */
bool str_only(const char *text, const char *characters);

/* In either case. False for NULL. */
bool str_is_uuid(const char *text);

/* NULL stays NULL. */
char *str_dup(const char *text);
char *str_ndup(const char *text, size_t size);
PRINTF_LIKE(1) __attribute__((returns_nonnull)) char *str_printf(const char *format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull)) char *str_vprintf(const char *format, va_list args);

/* Frees *slot and stores a copy of `text`. */
void str_replace(char **slot, const char *text);

/* Fill a char array, cutting what does not fit. NULL copies as "". */
#define STR_COPY(array, text) str_copy(array, sizeof(array), text)
#define STR_FORMAT(array, ...) str_format(array, sizeof(array), __VA_ARGS__)
void str_copy(char *out, size_t size, const char *text);
PRINTF_LIKE(3) void str_format(char *out, size_t size, const char *format, ...);
__attribute__((format(printf, 3, 0))) void str_vformat(char *out, size_t size, const char *format,
                                                       va_list args);

/* Cuts white space from both ends, in place. */
char *str_trim(char *text);

/* In place; NULL stays NULL. */
char *str_lower(char *text);

/* Spells control characters and invalid UTF-8 as \xNN, so that a message shows what is really there. */
char *str_visible(const char *text);

/* False for a NUL among the bytes, too. One must follow them. */
bool str_is_utf8(const char *text, size_t size);

/* The text after its byte order mark, if it has one. */
const char *str_skip_bom(const char *text);

/* Decimal digits alone; false on anything else, or on overflow. */
bool str_to_u64(const char *text, uint64_t *ret);

/* A zeroed StrList is empty. Once it has an item, a NULL follows the last, so it serves as an argv. */
typedef struct StrList {
    char **items;
    size_t count;
} StrList;

/* A list that borrows its items, and lives until the end of the block. */
#define STRLIST(...)                                                                                         \
    (&(const StrList){ (char **) (const char *[]){ __VA_ARGS__, NULL },                                      \
                       ELEMENTS(((const char *[]){ __VA_ARGS__ })) })
#define STR_IN(text, ...) strlist_has(STRLIST(__VA_ARGS__), text)

void strlist_add(StrList *list, const char *text);
PRINTF_LIKE(2) void strlist_addf(StrList *list, const char *format, ...);

/* `more` is another list, or NULL. */
void strlist_extend(StrList *list, const StrList *more);

/* Appends the non-empty pieces between any of the separators. */
void strlist_split(StrList *list, const char *text, const char *separators);
bool strlist_has(const StrList *list, const char *text);
void strlist_sort(StrList *list);
char *strlist_join(const StrList *list, const char *separator);
void strlist_clear(StrList *list);
#define auto_strlist CLEANUP(strlist_clear)

/* The number of edits between two texts, ignoring case. */
size_t str_distance(const char *a, const char *b);

/* The candidate at the least distance from `word`; NULL for an empty list. */
const char *strlist_nearest(const StrList *candidates, const char *word);
