/* At its next start, an adopted Nomad gets only muster's settings and those of ConfigDirectory=. */
#pragma once

#include "engine/nomad/state.h"

/* Names a setting that the running Nomad has from a file, a flag or a variable, and would lose. */
int nomad_check_settings_are_kept(const Nomad *nomad, Error *err);
