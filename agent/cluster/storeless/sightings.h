/* The machines in Peers=, and what each shows when it is probed. */
#pragma once

#include "engine/probes.h"

typedef struct Sightings {
    Sighting *items;
    size_t count;
    char left_out[ERROR_TEXT_MAX]; /* as in Endpoints */
} Sightings;

static inline void sightings_clear(Sightings *sightings) {
    free(sightings->items);
}
#define auto_sightings CLEANUP(sightings_clear)

/* Every peer but this node, by number where its name resolves. Asks none of them. */
int sightings_list(const Engine *engine, Sightings *out, Error *err);
void sightings_probe(Engine *engine, Sightings *sightings);

/* The first that may be in a cluster other than this one, or NULL. With "", in any cluster. */
const Sighting *sightings_find_doubt(const Sightings *sightings, const char *cluster_id);

/* Whether the address, however it is spelled, is this node's. */
bool is_own_address(const Engine *engine, const char *address);
