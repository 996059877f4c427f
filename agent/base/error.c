#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Builds the text aside, because an argument may be the old text. */
__attribute__((format(printf, 3, 0))) static void compose(Error *err, const char *cause, const char *format,
                                                          va_list args) {
    char text[ERROR_TEXT_MAX];

    (void) vsnprintf(text, sizeof(text), format, args);
    size_t used = strlen(text);
    if (cause && snprintf(text + used, sizeof(text) - used, ": %s", cause) < 0)
        text[used] = '\0';
    memcpy(err->text, text, sizeof(text));
}

void error_write(Error *err, bool permanent, const char *format, ...) {
    va_list args;

    va_start(args, format);
    compose(err, NULL, format, args);
    va_end(args);
    err->permanent = permanent;
}

void error_write_errno(Error *err, int number, const char *format, ...) {
    va_list args;

    va_start(args, format);
    compose(err, strerror(number), format, args);
    va_end(args);
    err->permanent = false;
}

void error_prefix(Error *err, const char *format, ...) {
    const Error cause = *err;
    va_list args;

    va_start(args, format);
    compose(err, cause.text, format, args);
    va_end(args);
}
