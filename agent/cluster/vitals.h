/* What an operator alerts on, beyond membership; and the renewal of certificates, which keeps one of them
 * good. */
#pragma once

#include "engine/ops.h"

typedef struct Vitals {
    Expiry expiry;
    Error renewal_problem; /* "" while there is none */
    time_t last_snapshot;  /* the newest that this node knows of, in seconds since 1970; or 0 */
    uint64_t set_aside;    /* copies of data that lie set aside on this node */
    Usec next_look;
} Vitals;

/* How often to refresh. */
Usec vitals_period(const Config *config);

/* Renews what is due, and brings all but `last_snapshot` up to date. It asks nobody: only local files are
 * read, so the data directory's volume must be mounted. */
void vitals_refresh(Vitals *vitals, Engine *engine);
