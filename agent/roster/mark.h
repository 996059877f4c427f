/* The mark is a second copy of the roster, written once for each cluster, before any of its voters is ready.
 * It proves that a store whose roster is missing, or has been rolled back to a claim, has had a cluster. */
#pragma once

#include "roster/roster.h"

#define MARK_KEY "formed.json"

/* STORE_FOUND, STORE_ABSENT or negative. */
int mark_read(Store *store, Roster **ret, Error *err);

/* Whether the mark is missing, or is that of a cluster which `roster` has given up. Both may be NULL. */
bool mark_gives_way(const Roster *mark, const Roster *roster);

/* The error for a roster and a mark that name two unrelated clusters. */
int mark_refuse_stranger(const Store *store, const Roster *roster, const Roster *mark, Error *err);

/* Makes the mark name this formed roster's cluster. Refuses to replace the mark of a stranger. */
int mark_ensure(Store *store, const Roster *roster, Error *err);
