/* Changing etcd's membership: one learner at a time, each asking for its own promotion. */
#pragma once

#include "engine/etcd/state.h"

int etcd_found(Engine *engine, const Roster *roster, Error *err);
int etcd_join(Engine *engine, const Roster *roster, Error *err);
int etcd_start(Engine *engine, Error *err);
int etcd_tend(Engine *engine, const Roster *roster, Error *err);
int etcd_leave(Engine *engine, const Roster *roster, Error *err);
int etcd_remove_entry(Engine *engine, const Roster *roster, const Voter *voter, Error *err);
