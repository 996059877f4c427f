/* Store=none: the roster is worked out from the peers at each reading, and the secrets come from the
 * operator. An engine needs nothing for it beyond probe() and members(). */
#pragma once

#include "engine/ops.h"

/* Offline: what Store=none needs, and what needs Store=none. */
int storeless_check_config(const Config *config, Error *err);

/* Borrows the engine and `local`, a file:// store for this node's own records, whose directory need not exist
 * yet. With `looking_only`, reading writes nothing. */
RosterSource *storeless_open(Engine *engine, Store *local, bool looking_only);
void storeless_close(RosterSource *source);

/* 0 if every other voter says that it knows of no cluster. */
int storeless_check_peers_are_blank(const Engine *engine, Error *err);

/* The roster of the cluster that this node knows of, or NULL, without asking any peer. */
int storeless_recall(RosterSource *source, Roster **ret, Error *err);

/* Keeps a parsed bundle, in place of any secrets that this node had, and of its memory of another cluster. */
int storeless_import(RosterSource *source, json_object *bundle, Error *err);
