/* Taking over a running member that muster did not make. The engine is only asked, never told anything. */
#pragma once

#include "cluster/cluster.h"

/* 1 if the data here can be adopted, 0 if it is muster's already. Changes nothing. */
int adopt_look(Cluster *cluster, Error *err);

/* After adopt_look(): checks the running member against the configuration, enters it in the roster, which the
 * first voter creates, and stamps its data. Safe to repeat; -EAGAIN if another node's write came between. */
int adopt(Cluster *cluster, Error *err);
