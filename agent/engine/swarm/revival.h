/* Making a swarm of one out of a restored manager's data. */
#pragma once

#include "engine/swarm/state.h"

/* As BackupOps.assign and .finish. */
int swarm_assign_restored(Engine *engine, const char *state_directory, const Roster *claim, Error *err);
int swarm_finish_restore(Engine *engine, Error *err);

/* One move towards a leader, for a founder whose data was restored. */
int swarm_revive(Swarm *swarm, Error *err);
