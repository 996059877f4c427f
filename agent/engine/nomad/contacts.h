/* The servers that Nomad is told to join. It reads that list only at its start. */
#pragma once

#include "engine/nomad/state.h"

/* These note whom the next start is to join. */
int nomad_note_servers(Nomad *nomad, const NomadServers *servers, Error *err);
int nomad_note_roster(Nomad *nomad, const Roster *roster, Error *err);

/* Stops an agent that has reached no leader for 20 s, if a new start with the roster's servers may help, and
 * then gives 1. A client's tasks keep running. */
int nomad_find_way_back(Nomad *nomad, const Roster *roster, Error *err);
