/* Putting snapshots into their store. */
#pragma once

#include "engine/backups.h"

/* Takes one, saves it, and only then prunes. `ret` is filled once it is saved, even if pruning fails. */
int backup_to_store(Engine *engine, Store *store, Snapshot *ret, Error *err);
