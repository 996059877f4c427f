/* The operator's commands, run on a machine through the agent's own code. */
#pragma once

#include "world.h"

/* `muster restore`, or `muster found` for an engine without backups. It gives the cluster up even if a
 * majority would answer, which the real command refuses. */
void operator_restore_on(Machine *machine, Usec delay);

/* `muster adopt`, on each node that asks for it and really has that member's disk; and `muster restore`,
 * on one that has lost what it had staged. */
void operator_follow_advice(void);
