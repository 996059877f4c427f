/* The configuration and the program that the engine runs with, against those that a restart would give it. */
#pragma once

#include "engine/ops.h"
#include "steps/step.h"

/* Reads the files as they are now, and fails unless the engine can be restarted with them. */
int reconfigure_check(const Step *step, const Engine *running, Sources *ret, Error *err);

/* Makes them this boot's. 1 if they differ from the step's own, which must then be loaded again. */
int reconfigure_apply(const Step *step, const Sources *sources, Error *err);

/* As muster starts an engine whose settings it has written. */
void reconfigure_note_start(const Step *step, const char *unit);

/* Whether a restart would give the engine other settings or another program. `config_file` may be NULL. */
bool reconfigure_is_due(const Paths *paths, const char *config_file, Error *why);
