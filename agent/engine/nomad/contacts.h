/* The servers that Nomad is told to join. It reads that list only at its start. */
#pragma once

#include "engine/nomad/state.h"

/* These note whom the next start is to join. */
int nomad_note_servers(Nomad *nomad, const NomadServers *servers, Error *err);
int nomad_note_roster(Nomad *nomad, const Roster *roster, Error *err);

/* An agent that has long reached no leader is stopped, to be started again, once the roster has a server that
 * it was not told of: then this gives 1. Its tasks keep running. */
int nomad_find_way_back(Nomad *nomad, const Roster *roster, Error *err);
