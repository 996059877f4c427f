/* The size of etcd's file: defragmenting it, and the alarm NOSPACE. */
#pragma once

#include "engine/etcd/state.h"

/* As the calls of the same names in MaintenanceOps. */
bool etcd_needs_defragmenting(Engine *engine);
int etcd_defragment(Engine *engine, Error *err);

/* Says in the view what an operator can do about the alarm, if there is one. */
void etcd_explain_alarm(Etcd *etcd);

/* Under NOSPACE, keeps the sizes true. The leader clears it once every file fits, and then gives 1. */
int etcd_tend_space(Etcd *etcd, Error *err);
