/* Starting and stopping an engine: through PID 1, or through the supervisor of `muster run`. */
#pragma once

#include "io/systemd.h"

typedef struct Services {
    Systemd *systemd; /* NULL under `muster run` */
    int supervisor;
    const char *runtime_directory;
} Services;

/* As the calls of the same names in HostOps. */
int services_running(Services *services, const char *unit, Error *err);
int services_start(Services *services, const char *unit, Error *err);
int services_stop(Services *services, const char *unit, Error *err);
int services_reload(Services *services, const char *unit, Error *err);
void services_output(Services *services, const char *unit, StrList *lines);

/* What a step sends to `muster run`, followed by the unit. The reply is a byte: whether the engine runs. */
typedef enum {
    SUPERVISOR_QUERY = '?',
    SUPERVISOR_START = '+',
    SUPERVISOR_RELOAD = '~',
    SUPERVISOR_STOP = '-'
} SupervisorRequest;

char *supervisor_log_path(const char *runtime_directory, const char *unit);
