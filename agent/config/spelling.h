/* The many ways in which people type one value, brought to the one that the manual shows. */
#pragma once

#include "base/error.h"
#include "config/keys.h"

/* Takes quotes off, and gives fixed words their own case and name. The result, which the caller frees, is its
 * own clean spelling. The error does not quote the text. */
int spelling_clean(const Key *key, const char *text, char **ret, Error *err);

/* Why a value may not mean what its writer thought, or NULL. */
const char *spelling_doubt(const Key *key, const char *text);

/* The same for `${name}` and `{{ name }}` alone. */
const char *spelling_doubt_template(const char *text);

/* In place: takes off quotes that stand round all of the text. */
char *spelling_unquote(char *text);
