/* Keeps those receivers waiting that would give up on a silent node. It is a process of its own, so that
 * nothing slow in the signal step can make it miss a beat. */
#pragma once

#include <sys/types.h>

#include "config/config.h"
#include "node/node.h"

/* Start it zeroed. */
typedef struct Holder {
    pid_t pid;
} Holder;

/* Does nothing if it runs already, or if no receiver needs holding. */
void holder_start(Holder *holder, const Config *config, const Node *node);
void holder_stop(Holder *holder);
#define auto_holder CLEANUP(holder_stop)
