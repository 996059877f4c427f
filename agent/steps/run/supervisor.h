/* `muster run`: what PID 1 does for the steps and the engine, in one foreground process. */
#pragma once

#include "base/error.h"
#include "node/paths.h"

/* Returns the exit status: 0 after SIGTERM or SIGINT, 78 once a faulty configuration has been signalled. */
int supervisor_run(const Paths *paths, const char *config_file);
