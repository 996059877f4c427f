/* What any layer may ask of a section, to point at the line that it rejects. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* The settings of one section as they were written, with their files and lines. */
typedef struct Section Section;

/* Whether the user wrote this section, or this key of it. */
bool section_is_written(const Section *section);
bool section_has(const Section *section, const char *key);

/* A permanent error at the line that set `key`, or at the section's header if none did (or `key` is NULL).
 * Evaluates to -EINVAL. */
#define section_error(section, key, err, ...)                                                                \
    (error_write(err, true, __VA_ARGS__), section_locate(section, key, err), -EINVAL)
void section_locate(const Section *section, const char *key, Error *err);

/* The error for a value that is not among `choices`; it lists them and names the nearest. */
int section_error_choice(const Section *section, const char *key, const char *value, const StrList *choices,
                         Error *err);
