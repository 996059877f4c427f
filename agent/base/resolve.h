/* Turning a path into a descriptor, when directories on the way may be another user's.
 *
 * An engine's user owns directories in which root works, and can put a link in place of any name there at any
 * moment. So another user's link is followed only to something of that user's own, and the work is then done
 * through the descriptor. Links that belong to root or to this process's user are always followed. */
#pragma once

#include "base/error.h"

/* Like open() without O_CREAT, and with O_CLOEXEC; O_PATH goes with O_DIRECTORY. Gives the descriptor. An
 * error begins "cannot VERB PATH", and is -EPERM, permanent, for a link that is not followed. */
int path_open(const char *path, int flags, const char *verb, Error *err);

/* A name in a directory that is held open, for the *at() calls. The name need not exist. */
typedef struct Place {
    int directory;    /* O_PATH */
    const char *name; /* the end of the path */
} Place;

void place_clear(Place *place);
#define PLACE(variable) CLEANUP(place_clear) Place variable = { .directory = -1 }

int place_open(const char *path, const char *verb, Place *ret, Error *err);
