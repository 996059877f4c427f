/* Other nodes cannot write to this node's roster, so their entries are worked out from what can be seen.
 * This node's own entry stays as the loop wrote it. Pure. */
#pragma once

#include "cluster/storeless/sightings.h"

typedef struct Viewpoint {
    const char *node;
    const char *member_id; /* of the data here; "" without any */
    const Endpoint *self;
    const Sightings *peers;
} Viewpoint;

/* Adds the probed peers that may be members as contacts, in place of earlier ones. They go by their ids. */
void entries_from_sightings(Roster *roster, const Viewpoint *from);

/* Makes the entries say what a quorum lists. */
void entries_from_members(Roster *roster, const Members *members, const Viewpoint *from);
