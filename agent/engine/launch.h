/* How an engine's process is to be started, handed from the agent to the engine's unit through /run. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Begins the output of each run. */
#define LAUNCH_MARK "muster: starting "

typedef struct Launch {
    StrList argv;

    /* Appended for the next start only. Flags that found or join must not be there for a restart to find:
     * after a lost disk they would make a second cluster. */
    StrList once;

    StrList environment; /* NAME=value: all that it gets */

    const char *user;           /* to run as, or NULL */
    StrList own_trees;          /* given to that user, with all that is in them */
    StrList own_paths;          /* given to that user */
    const char *familiar_names; /* what those directories hold; see engine/ownership.h */
} Launch;

void launch_clear(Launch *launch);
#define auto_launch CLEANUP(launch_clear)

int launch_save(const char *runtime_directory, const char *unit, const Launch *launch, Error *err);

/* The path of the program that was last saved for the unit, or NULL. */
char *launch_program(const char *runtime_directory, const char *unit);

/* One line for each NAME=value, after the prefix, quoted for a shell. */
char *launch_quote_settings(const StrList *settings, const char *prefix);

/* Whether `argv` had this word when it was last saved for the unit. */
bool launch_has_argument(const char *runtime_directory, const char *unit, const char *argument);

/* Writes NAME=value lines for the engine's command-line client, quoted alike for a shell and for
 * EnvironmentFile=. All may read them, so they must hold no secret. */
int launch_write_client_settings(const char *runtime_directory, const char *name, const StrList *settings,
                                 Error *err);

/* Becomes the engine. Returns only on failure. */
int launch_exec(const char *runtime_directory, const char *unit, Error *err);
