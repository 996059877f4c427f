/* Command-line options. Each verb names those that it takes. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

typedef enum {
    OPTION_CONFIG = 1 << 0,
    OPTION_JSON = 1 << 1,
    OPTION_PRINT = 1 << 2,
    OPTION_WAIT = 1 << 3,
    OPTION_STORE = 1 << 4,
    OPTION_HELP = 1 << 5,
    OPTION_YES = 1 << 6,
    OPTION_IF_ABSENT = 1 << 7,
    OPTION_WORKERS = 1 << 8,
    OPTION_LIST = 1 << 9,
    OPTION_OUT = 1 << 10,
    OPTION_LIFETIME = 1 << 11,
    OPTION_VERIFY = 1 << 12,
    OPTION_TIMEOUT = 1 << 13,
    OPTION_ALL = 1 << 14,
    OPTION_STRICT = 1 << 27,
    OPTION_CA = 1 << 24,
} OptionSet;

typedef struct Options {
    const char *config, *store, *out, *lifetime, *timeout;
    const char *ca, *ca_key;
    const char *argument; /* the one word after the verb, or NULL */
    bool all, json, list, verify, print, wait, yes, if_absent, workers, strict, help;
} Options;

/* `words` are those after the program's name, without the verb. */
int options_parse(char *const *words, unsigned allowed, bool takes_argument, Options *ret, Error *err);

/* Leaves `*ret` alone without --lifetime. */
int options_read_lifetime(const Options *options, Usec *ret, Error *err);

/* Whether `word` is an option whose value is the next word. */
bool option_takes_next(const char *word);

void options_print_help(unsigned allowed);
