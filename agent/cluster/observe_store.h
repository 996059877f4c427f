/* The facts that come from the store, and how often each kind of node reads it. */
#pragma once

#include "cluster/state.h"

/* After the data has been observed. Also sets cluster->roster. */
void observe_store(Cluster *cluster, bool leads);

EntryFact entry_fact(VoterState state);
