/* What an operator alerts on, beyond membership; and the renewal of certificates, which keeps one of them
 * good. */
#pragma once

#include "cluster/cluster.h"

typedef struct Vitals {
    Expiry expiry;
    Error renewal_problem; /* "" while there is none */
    uint64_t set_aside;    /* copies of data that lie set aside on this node */
    Usec next_look;
} Vitals;

/* How often to refresh. */
Usec vitals_period(const Config *config);

/* After each turn: renews what is due, and brings the vitals up to date. It reads only local files. */
void vitals_tend(Vitals *vitals, const Cluster *cluster, bool moved_on);
