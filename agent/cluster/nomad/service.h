/* Nomad's process: its settings, its start, and the servers that it is told to join. */
#pragma once

#include "cluster/nomad/state.h"

int nomad_check_config(const Config *config, Error *err);
int nomad_check_machine(Engine *engine, Error *err);

char *nomad_last_words(const StrList *lines);

/* With `founding`, this one start may bootstrap a cluster. */
int nomad_launch(Nomad *nomad, bool founding, Error *err);

int nomad_renew(Engine *engine, Expiry *ret, Error *err);

/* These note whom the next start is to join; 1 if that includes a server that the note did not have. */
int nomad_note_servers(Nomad *nomad, const NomadServers *servers, Error *err);
int nomad_note_roster(Nomad *nomad, const Roster *roster, Error *err);

/* Nomad reads that list only at its start. So an agent that has long reached no leader is stopped, to be
 * started again, once the roster has a server that it was not told of: then this gives 1. Its tasks keep
 * running. */
int nomad_find_way_back(Nomad *nomad, const Roster *roster, Error *err);
