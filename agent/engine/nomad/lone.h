/* Nomad mends a server's address by removing it and adding it again, which the only voter cannot do. So that
 * one is restarted as a cluster of one, and that would split a cluster which has just got a second voter. */
#pragma once

#include "engine/nomad/state.h"

/* 1 once it has been stopped for that, and 0 while another server may get a vote. */
int nomad_readdress_lone_server(Nomad *nomad, const Roster *roster, Error *err);
