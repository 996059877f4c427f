/* Failures are a negative errno plus one causal sentence, built on the way up and logged once at the top. */
#pragma once

#include <errno.h>

#include "base/macro.h"

enum {
    ERROR_TEXT_MAX = 1024
};

typedef struct Error {
    char text[ERROR_TEXT_MAX];
    bool permanent; /* trying again cannot help; someone must change something */
} Error;

PRINTF_LIKE(3) void error_write(Error *err, bool permanent, const char *format, ...);
PRINTF_LIKE(3) void error_write_errno(Error *err, int number, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(Error *err, const char *format, ...);

/* These are macros so that the compiler and the analyser can see that the result is negative. */

/* A failure that may pass. Evaluates to `code`. */
#define error_set(err, code, ...) (error_write(err, false, __VA_ARGS__), (code))

/* A failure that will not pass by itself. Evaluates to `code`. */
#define error_permanent(err, code, ...) (error_write(err, true, __VA_ARGS__), (code))

/* "PHRASE: strerror(errno)". Evaluates to -errno. */
#define error_errno(err, ...) error_code(err, errno > 0 ? -errno : -EIO, __VA_ARGS__)

/* "PHRASE: strerror(-code)", for libraries that return a negative errno. Evaluates to `code`. */
#define error_code(err, code, ...)                                                                           \
    ({                                                                                                       \
        const int saved_code = (code);                                                                       \
        error_write_errno(err, -saved_code, __VA_ARGS__);                                                    \
        saved_code < 0 ? saved_code : -EIO;                                                                  \
    })

/* "PHRASE: the text so far". Evaluates to `code`. */
#define error_wrap(err, code, ...) (error_prefix(err, __VA_ARGS__), (code))
