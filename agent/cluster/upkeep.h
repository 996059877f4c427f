/* What a voter keeps true beside the roster: the mark, the secrets, the entries' accounts and its own stamp.
 */
#pragma once

#include "cluster/state.h"

/* Before each action. Failures are only logged, here and below, since a member works without all this. */
void upkeep_save_roster(Cluster *cluster);

/* After a turn that changed nothing. It does its work as often as a follower looks at the store. */
void upkeep_run(Cluster *cluster);
