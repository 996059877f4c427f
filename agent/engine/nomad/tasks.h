/* A client's tasks outlive Nomad, which finds them again only through its data. */
#pragma once

#include "base/error.h"

/* Ends the processes of the allocations in that data directory: with SIGTERM, and after 5 s with SIGKILL.
 * Nomad must be stopped. 0 once none is left. */
int nomad_end_tasks(const char *data_directory, Error *err);
