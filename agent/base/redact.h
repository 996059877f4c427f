/* Taking secrets out of text that others wrote, such as a log, before it leaves the machine. */
#pragma once

#include "base/strings.h"

#define REDACTED "(hidden)"

/* Shorter values would match ordinary words. */
enum {
    SECRET_SIZE_MIN = 8
};

/* Hides each of `known`, and whatever looks like a secret: private keys, Swarm tokens, AWS keys, long runs of
 * base64, a URL's user, password and query, and the value after a name such as "password" or "token".
 * Lines stay lines; other control characters are spelled out. The caller frees the result. */
char *redact(const char *text, const StrList *known);
