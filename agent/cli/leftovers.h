/* What a node has left on its disks, sorted into what `muster clean` deletes and what it does not. */
#pragma once

#include "cli/context.h"

typedef struct Leftover {
    char *path;
    char *remark; /* what it is, or why it stays */
    bool stays;
} Leftover;

typedef struct Leftovers {
    Leftover *items; /* in an order of deletion that can be interrupted */
    size_t count;
} Leftovers;

int leftovers_find(const Context *context, Leftovers *out, Error *err);
void leftovers_clear(Leftovers *leftovers);
#define auto_leftovers CLEANUP(leftovers_clear)
