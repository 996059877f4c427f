/* A cluster's secrets in the store: one JSON object for each generation and audience, under prefixes that
 * let an access policy give workers theirs and nothing else. */
#pragma once

#include "node/host.h"
#include "roster/source.h"

#define VOTERS_SECRETS_DIRECTORY "secrets/voters"

enum {
    SECRETS_FORMAT = 1
};

/* STORE_FOUND, STORE_ABSENT or negative. */
int secrets_read(RosterSource *source, const char *generation, SecretsAudience audience, json_object **ret,
                 Error *err);

/* Like secrets_read(), but their absence is an error. */
int secrets_require(RosterSource *source, const char *generation, SecretsAudience audience, json_object **ret,
                    Error *err);

/* A member's own copy, from beside its data. A missing one gives -ENOENT, and is permanent. */
int secrets_read_copy(Host *host, const char *path, json_object **ret, Error *err);

/* Makes the stored object equal to `secrets`, to which it adds the format number. With `keep_existing`, one
 * that is already there stays; without, any but a newer one is replaced, even a damaged one. */
int secrets_write(RosterSource *source, const char *generation, SecretsAudience audience,
                  json_object *secrets, bool keep_existing, Error *err);

/* Secrets change with a rotation or a renewal. Each change is counted, and the newer always wins. */
bool secrets_are_newer(json_object *these, json_object *those);

/* Counts a change, and stores it only if the voters' secrets are still equal to `before`. Else -EAGAIN. */
int secrets_change(RosterSource *source, const char *generation, json_object *before, json_object *after,
                   Error *err);

/* Gives a new generation the voters' secrets of an old one, so that clients' certificates stay valid. */
int secrets_carry_over(RosterSource *source, const char *from, const char *to, Error *err);
