/* What a node knows of its store: the roster and the mark as last read, and its own copy of the last roster
 * that spoke of its data's cluster. */
#pragma once

#include "engine/ops.h"

typedef struct RosterCache {
    bool valid;           /* `stored` is what a read gave, and no write of this node's has come after it */
    Roster *stored;       /* NULL if there is none */
    Error problem;        /* why the last read failed; empty after one that did not */
    Usec read_at, due_at; /* of the last read that succeeded, and of the next */
    Usec failed_at;       /* 0 unless the last read failed */
    bool doubted;

    bool mark_valid;
    Roster *mark;
    Usec mark_read_at;

    Roster *known; /* kept beside the data, to mend the store and to find the old peers without it */
    char known_of[ID_SIZE];
    bool known_unsaved;
} RosterCache;

void roster_cache_clear(RosterCache *cache);

/* Reads the store if the roster is older than `max_age`, but not within `retry_after` of a read that failed.
 * 1 if it did, 0 if it did not need to, and negative if it failed, which leaves the last roster in place. */
int roster_cache_get(RosterCache *cache, const Engine *engine, Usec max_age, Usec retry_after);

/* The same for the mark. Its failure leaves no mark valid. */
int roster_cache_get_mark(RosterCache *cache, const Engine *engine, Usec max_age, Error *err);

/* Something has happened that the roster may explain, so the next get() accepts none older than a second. */
static inline void roster_cache_doubt(RosterCache *cache) {
    cache->doubted = true;
}

/* The same, but the next get() accepts none that has been read so far. */
static inline void roster_cache_expire(RosterCache *cache) {
    cache->doubted = true;
    cache->read_at = 0;
}

/* After a write, whatever its outcome. */
void roster_cache_invalidate(RosterCache *cache);

/* Brings `known` up to date for the data's cluster, from the disk and from `stored`. */
void roster_cache_learn(RosterCache *cache, const Engine *engine, const char *cluster_id);
int roster_cache_save(RosterCache *cache, const Engine *engine, Error *err);
