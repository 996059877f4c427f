/* Working out the roster from what this node remembers and what its peers show. */
#pragma once

#include "engine/ops.h"

typedef struct Recollection {
    Roster *roster; /* as last saved, or NULL */
    EngineData data;
    char cluster_id[ID_SIZE]; /* of the formed cluster that this node knows of, or "" */
    bool lacks_secrets;       /* it cannot join with what it has */
    bool is_blank;            /* a voter with no trace of a cluster, whose peers show none */
    Usec rival_since;         /* since when another cluster has stood beside its claim, or 0 */
} Recollection;

static inline void recollection_clear(Recollection *memory) {
    roster_free(memory->roster);
}
#define auto_recollection CLEANUP(recollection_clear)

static inline bool recollection_is_claim(const Recollection *memory) {
    return memory->roster && memory->roster->phase == CLAIMED;
}

/* Begins a roster of this cluster, unless the saved one is that. */
void recollection_turn_to(const Engine *engine, Recollection *memory, const char *cluster_id);

typedef enum {
    DERIVED_ABSENT, /* this node is the Founder=, knows of no cluster, and every peer says so too */
    DERIVED_GUESSED,
    DERIVED_CONFIRMED, /* by a quorum, and so worth saving */
} Derived;

/* Replaces memory->roster. Negative, with the words for `muster status`, while there is nothing to join. */
int derive_roster(Engine *engine, Recollection *memory, Error *err);

/* Of two nodes that found at once, each listens before it asks this, so at least one sees the other. */
int derive_check_sole_cluster(Engine *engine, const char *cluster_id, Error *err);
