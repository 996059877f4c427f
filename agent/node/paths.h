/* Where muster keeps its own files. */
#pragma once

#include "base/error.h"

typedef struct Paths {
    char *runtime; /* this boot's records: $RUNTIME_DIRECTORY, else /run/muster */
    char *state;   /* what outlives a boot: $STATE_DIRECTORY, else /var/lib/muster */
} Paths;

/* With `own`, an unprivileged user gets directories of their own, by the XDG rules. */
Paths paths_find(bool own);

/* For commands that only read: the user's own `muster run` if there is one, else the system's. */
Paths paths_find_active(void);

int paths_make(const Paths *paths, Error *err);
void paths_clear(Paths *paths);
#define auto_paths CLEANUP(paths_clear)
