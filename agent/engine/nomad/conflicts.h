/* The user's own Nomad settings must leave alone what muster sets, or relies on being unset. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

/* Takes HCL or JSON. It only follows the names: text that is not valid is for Nomad to refuse. */
int nomad_check_settings_text(const char *file, const char *text, Error *err);

/* The files that Nomad would load from there: at most 256, of 1 MiB each. */
int nomad_check_settings_directory(const char *directory, Error *err);

/* Appends the dotted names of the settings in that file or directory, but for those that muster manages. */
int nomad_list_own_settings(const char *path, StrList *out, Error *err);
