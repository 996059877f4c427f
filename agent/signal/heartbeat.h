/* Keeps those receivers waiting that would give up on a silent node. It is a process of its own, so that
 * nothing slow in the signal step can make it miss a beat. */
#pragma once

#include "config/config.h"
#include "io/child.h"
#include "node/node.h"

/* Does nothing if it runs already, or if no receiver needs it. child_stop() ends it. */
void heartbeat_start(Child *heartbeat, const Config *config, const Node *node);
