/* Type=swap. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strings.h"

bool swap_is_on(dev_t device);

/* The caller holds the disk's lock, and has just found it blank or unfinished. `label` may be NULL. */
int swap_make(const char *node, const char *label, const StrList *options, Error *err);

/* systemd notices it, and turns it off at shutdown. */
int swap_turn_on(const char *node, const StrList *options, Error *err);
