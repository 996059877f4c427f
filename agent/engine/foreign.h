/* An engine's process that muster did not start, as /proc shows it. */
#pragma once

#include "base/strings.h"

/* The directory under /proc of a process that has this file open, or NULL. */
char *foreign_find_process(const char *open_file);

/* Appends the strings, or the lines, of a file within that directory: at most 1 MiB. */
void foreign_read(const char *process, const char *name, StrList *out);
