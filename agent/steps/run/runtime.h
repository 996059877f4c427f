/* Whose the runtime directory is: that of systemd's units, or of one `muster run`. */
#pragma once

#include "base/error.h"
#include "node/paths.h"

/* Whether a `muster run` is using these directories now. */
bool supervisor_is_running(const Paths *paths);

/* Whether the records there are, or will be, those of systemd's units. */
bool systemd_runs_the_steps(const Paths *paths);

/* Whether the records there were left by a `muster run` that has ended. */
bool supervisor_has_ended(const Paths *paths);

/* For `muster run`: makes the directories and has `clear` remove the old records. They are its own while
 * `*ret_lock` stays open. */
int runtime_take_over(const Paths *paths, int (*clear)(const Paths *, Error *), int *ret_lock, Error *err);
