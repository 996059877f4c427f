/* The user's own Nomad settings must leave alone what muster sets, or relies on being unset. */
#pragma once

#include "base/error.h"

/* Takes HCL or JSON. It only follows the names: text that is not valid is for Nomad to refuse. */
int nomad_check_settings_text(const char *file, const char *text, Error *err);

/* The files that Nomad would load from there: at most 256, of 1 MiB each. */
int nomad_check_settings_directory(const char *directory, Error *err);
