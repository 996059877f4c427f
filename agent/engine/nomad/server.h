/* A Nomad server's way in and out, and its duties towards the others. */
#pragma once

#include "engine/nomad/state.h"

/* 0 if a quorum answers, and nothing is in the way of a first start at this node's address. */
int nomad_seek_admission(Nomad *nomad, const Roster *roster, Error *err);

int nomad_tend_server(Nomad *nomad, const Roster *roster, Error *err);
int nomad_remove(Engine *engine, const Roster *roster, const Voter *voter, Error *err);
int nomad_leave_as_server(Nomad *nomad, const Roster *roster, Error *err);
int nomad_stop_removed(Engine *engine, const Roster *roster, Error *err);
