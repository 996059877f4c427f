/* Store=none. The loop and the engines still see a store, but it is this node's alone: its roster is worked
 * out from the peers at each reading, and its secrets come from the operator. So no decision differs, and an
 * engine needs nothing beyond probe() and members(). */
#pragma once

#include "engine/ops.h"

/* Offline: what Store=none needs, and what needs Store=none. */
int storeless_check_config(const Config *config, Error *err);

/* Takes over `local`, a file:// store whose directory need not exist yet. `engine` is lent, and must point at
 * one before the first call. With `looking_only`, reading writes nothing. */
Store *storeless_open(Store *local, Engine *const *engine, bool looking_only);

/* The roster of the cluster that this node knows of, or NULL, without asking any peer. */
int storeless_recall(Store *store, Roster **ret, Error *err);

/* Keeps a parsed bundle, in place of any secrets that this node had, and of its memory of another cluster. */
int storeless_import(Store *store, json_object *bundle, Error *err);
