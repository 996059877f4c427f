/* A worker's way to the API servers: a TCP relay on its loopback address, in a process of its own, so that it
 * outlasts the agent's restarts. It sees only TLS. */
#pragma once

#include "base/error.h"

#define RELAY_UNIT "muster-api-relay.service"

/* `servers_file` has one HOST:PORT on each line, and is read for each connection. The first that answers gets
 * it. Returns only on failure. */
int relay_serve(const char *servers_file, Error *err);
