/* The table of sections and keys. */
#pragma once

#include "config/config.h"

typedef enum {
    KEY_TEXT,     /* const char * */
    KEY_NAME,     /* const char *: letters, digits, '.', '_' and '-', at most 64 */
    KEY_CHOICE,   /* const char *: one of `choices` */
    KEY_PATH,     /* const char *: absolute, normalised */
    KEY_URL,      /* const char *: http or https */
    KEY_BOOL,     /* bool */
    KEY_NUMBER,   /* uint64_t, from `least` to `most` */
    KEY_DURATION, /* Usec, from `least` to `most` */
    KEY_LIST,     /* StrList, split at spaces and commas */
    KEY_UNITS,    /* StrList of systemd unit names */
    KEY_PAIRS,    /* StrList: one name=value from each line */
    KEY_COMMAND,  /* StrList: words, with quotes and backslashes as in a unit file */
} KeyType;

typedef struct Key {
    const char *name;
    KeyType type;
    size_t offset; /* in the section's struct */
    const char *fallback;
    const char *choices; /* separated by spaces */
    uint64_t least, most;
    bool required;
    bool secret; /* never shown in a message or by `check --print` */
} Key;

typedef enum {
    NAME_NEVER,
    NAME_OPTIONAL,
    NAME_REQUIRED
} SectionNaming;

typedef struct SectionKind {
    const char *name;
    SectionNaming naming;
    const Key *keys; /* ends with a zeroed row */

    /* The struct in `config` for a section of this kind; a new one if the kind takes names. */
    void *(*place)(Config *config, const char *name);
} SectionKind;

/* Ends with a zeroed row. */
extern const SectionKind section_kinds[];

/* NULL if there is none of that name. */
const SectionKind *section_kind_find(const char *name);
const Key *key_find(const SectionKind *kind, const char *name);
