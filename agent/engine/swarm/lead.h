/* Promoting, labelling and reaping, which fall to the leader's agent alone. */
#pragma once

#include "engine/swarm/state.h"

/* Notes how long each node has been away. True when the roster may hold something for the leader to do. */
bool swarm_survey(Swarm *swarm);

/* One duty: 1 if the swarm was changed. */
int swarm_lead(Swarm *swarm, const Roster *roster, Error *err);
