/* From the text after "Key=" to a checked value. */
#pragma once

#include "base/error.h"
#include "config/keys.h"

enum {
    LIST_LENGTH_MAX = 256
};

/* Texts are in `words`, alone or as a list; flags, numbers and durations in `number`. */
typedef struct Value {
    StrList words;
    uint64_t number;
} Value;

/* Takes a text in its clean spelling, and appends to `value->words`. */
int value_parse(const Key *key, const char *text, Value *value, Error *err);

/* Whether a second line in the same file adds to the first. */
bool key_accumulates(const Key *key);

/* Writes the value into the key's field of a section's struct, which then borrows from `value`. */
void value_store(const Key *key, const Value *value, void *section_struct);

/* What KEY_NAME accepts: safe in a path, a unit name, a URL and a list. */
bool name_is_valid(const char *name);
#define NAME_RULE "up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit"

/* Appends "use one of: a, b" to the error, and "(did you mean a?)" if the value looks like a slip for it. */
void error_add_choices(Error *err, const char *value, const StrList *choices);
