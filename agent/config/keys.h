/* The tables of keys. Each engine and cloud brings its own. */
#pragma once

#include "base/clock.h"
#include "base/strings.h"

typedef struct Config Config;

typedef enum {
    KEY_TEXT,     /* const char * */
    KEY_NAME,     /* const char *: letters, digits, '.', '_' and '-', at most 64 */
    KEY_CHOICE,   /* const char *: one of `choices` */
    KEY_PATH,     /* const char *: absolute, normalised */
    KEY_URL,      /* const char *: http or https */
    KEY_BOOL,     /* bool */
    KEY_NUMBER,   /* uint64_t, from `least` to `most` */
    KEY_DURATION, /* Usec, from `least` to `most`; 0 for the word in `choices` */
    KEY_LIST,     /* StrList, split at spaces and commas */
    KEY_UNITS,    /* StrList of systemd unit names */
    KEY_PAIRS,    /* StrList: one name=value from each line */
    KEY_COMMAND,  /* StrList: words, with quotes and backslashes as in a unit file */
} KeyType;

typedef struct Key {
    const char *name;
    KeyType type;
    size_t offset;       /* in the table's struct */
    const char *section; /* NULL for the table's own */
    const char *fallback;
    const char *choices;  /* separated by spaces */
    const char *synonyms; /* other=own, separated by spaces */
    uint64_t least, most;
    bool has_forms; /* a text or an item is a fixed word, or starts with one and a colon; in any case */
    bool literal;   /* quotes after a pair's name are part of its value */
    bool required;
    bool varies; /* another engine has another fallback, so `check --print` shows none */
    bool secret; /* never shown in a message or by `check --print` */
} Key;

typedef enum {
    NAME_NEVER,
    NAME_OPTIONAL,
    NAME_REQUIRED
} SectionNaming;

#define KEY(values, key, key_type, field, ...)                                                               \
    { .name = (key), .type = (key_type), .offset = offsetof(values, field), __VA_ARGS__ }
#define PORT_RANGE .least = 1, .most = 65535
#define WAIT_RANGE .least = SECOND, .most = 48 * HOUR

/* Several tables may add keys to one section. The first of them says how the section is named. */
typedef struct KeyTable {
    const char *section;
    const Key *keys; /* ends with a zeroed row */
    size_t size;     /* of the struct that config_values() gives; 0 with `place` */
    SectionNaming naming;

    /* Where in Config itself the values go; a new struct each time if the section takes names. */
    void *(*place)(Config *config, const char *name);
} KeyTable;

/* Every table of this build, then NULL. steps/config/schema.c, which sees all layers, defines it. */
const KeyTable *key_table(size_t index);

#define FOR_EACH_TABLE(table)                                                                                \
    for (const KeyTable *(table) = key_table(0); (table); (table) = key_table(key_table_index(table) + 1))
size_t key_table_index(const KeyTable *table);

static inline const char *key_section(const KeyTable *table, const Key *key) {
    return key->section ?: table->section;
}

/* The first table of a section, or NULL. Like keys, sections are found in any case. */
const KeyTable *section_kind_find(const char *name);

/* The first section with a key of this name, or NULL. */
const char *section_with_key(const char *name);
