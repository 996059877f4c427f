/* A reader of systemd-style INI text that knows the line of everything it finds. */
#pragma once

#include "base/error.h"

#define INI_LINE_MAX (8 * KIB)

typedef enum {
    INI_END,
    INI_SECTION,
    INI_SETTING,
    INI_MALFORMED
} IniKind;

/* Start with `{ .text = ..., .size = ... }`. */
typedef struct IniReader {
    const char *text;
    size_t size, offset;
    unsigned lines_read;

    /* What ini_next() last found. */
    unsigned line;
    const char *name;  /* the header between its brackets, or the key */
    const char *value; /* of a setting */
    char storage[INI_LINE_MAX + 1];
} IniReader;

/* After INI_MALFORMED, `err` has the cause and reading may go on. It never quotes a value. */
IniKind ini_next(IniReader *reader, Error *err);
