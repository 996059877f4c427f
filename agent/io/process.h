/* Other programs, always run from an argument vector and as a Child. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"

typedef struct Command {
    const char *const *argv;    /* argv[0] is looked up by program_find() */
    const StrList *environment; /* NAME=value, added to ours; may be NULL */
    Usec timeout;               /* 0 means none */
    size_t output_kept;         /* 0 means 4 KiB */
} Command;

/* Runs it to its end and returns its exit status. `output` gets the end of what it printed.
 * Negative if it was not found (-ENOENT, permanent), was killed by a signal, or ran out of time. */
int process_run(const Command *command, Buffer *output, Error *err);

/* The same, for when only status 0 will do: the error then quotes the program's last line. */
int process_check(const Command *command, Error *err);

/* The program's path, searched in $PATH and the sbin directories unless `name` has a slash; or NULL. */
char *program_find(const char *name);

/* The last line that is not blank. */
char *text_last_line(const char *text);
