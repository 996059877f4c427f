/* `muster run`: what PID 1 does for the steps and the engine, in one foreground process. */
#pragma once

#include "base/error.h"
#include "node/paths.h"

/* Returns the exit status: 0 after SIGTERM or SIGINT, 78 once a faulty configuration has been signalled. */
int supervisor_run(const Paths *paths, const char *config_file);

typedef enum {
    SUPERVISOR_QUERY = '?',
    SUPERVISOR_START = '+',
    SUPERVISOR_RELOAD = '~',
    SUPERVISOR_STOP = '-'
} SupervisorRequest;

/* From a step: 1 if the engine runs once the request is done, else 0. */
int supervisor_ask(int socket, SupervisorRequest request, const char *unit, Error *err);

char *supervisor_log_path(const char *runtime_directory, const char *unit);
