/* What `muster maintenance` and `muster restart` share: asking this node's agent, and following its answer.
 */
#pragma once

#include "cli/context.h"
#include "cli/options.h"
#include "maintenance/requests.h"

/* From --timeout, else Timeout=. Returns an exit status, having printed any fault. */
int deadline_from(const Options *options, const Config *config, Usec *ret);

/* Loads the configuration of this boot, whatever the files say now. Returns an exit status likewise. */
int asking_open(Context *context, const Options *options);

/* Writes the request under a new id, and waits until it is met. -ETIMEDOUT has the agent's last words. */
int asking_await(const Context *context, Request *request, Usec deadline, Error *err);

/* 75 for a wait that ran out. */
int print_outcome(int result, const Error *err);
