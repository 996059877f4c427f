/* Copying a manager's keys and log while dockerd writes to them. Both directories are of DATA-ROOT/swarm's
 * kind. */
#pragma once

#include "engine/swarm/log.h"

/* Makes `copy` anew. It holds every entry that the log had when this began, and has been checked. */
int swarm_copy_state(const char *directory, const char *copy, SwarmLog *ret, Error *err);
