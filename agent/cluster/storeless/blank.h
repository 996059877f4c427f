/* Proof that a peer has no cluster. A voter in mid-boot refuses connections as one without a cluster does, so
 * a voter that has looked, and knows of none, says so on its spare port. */
#pragma once

#include "cluster/storeless/sightings.h"
#include "io/child.h"

/* Starts or stops the process that says so. The port is free again once a stop returns. */
void blank_announce(Child *announcer, Engine *engine, bool is_blank);

/* 0 if every one of them says so. */
int blank_check_peers(const Engine *engine, const Sightings *peers, Error *err);
