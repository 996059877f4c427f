/* Where a node gets its roster and its cluster's secrets: from a store, or with Store=none from its peers and
 * the operator. The results are those of StoreOps. */
#pragma once

#include "roster/roster.h"

typedef enum {
    SECRETS_OF_VOTERS,
    SECRETS_OF_WORKERS
} SecretsAudience;

typedef struct RosterSource RosterSource;

typedef struct RosterSourceOps {
    int (*read)(RosterSource *source, Roster **ret, Error *err);

    /* Writes the next revision. Whatever the outcome, read again before deciding anything. */
    int (*swap)(RosterSource *source, const Roster *roster, Error *err);

    /* As document_read() and StoreOps.put. */
    int (*read_secrets)(RosterSource *source, const char *generation, SecretsAudience audience,
                        json_object **ret, char **ret_version, Error *err);
    int (*put_secrets)(RosterSource *source, const char *generation, SecretsAudience audience,
                       const char *text, const char *version, Error *err);
} RosterSourceOps;

struct RosterSource {
    const RosterSourceOps *ops;
    const char *name; /* for messages */
    Store *store;     /* NULL with Store=none */
};

/* Borrows the store. */
RosterSource roster_source_of(Store *store);

/* "voters" or "workers", as in the keys of their secrets. */
const char *audience_name(SecretsAudience audience);

/* 0 if this roster is still the latest. A read that fails counts as a change. */
int roster_confirm(RosterSource *source, const Roster *roster, Error *err);
