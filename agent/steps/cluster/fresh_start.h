/* After `muster restore` or `muster found`, the cluster step's last failure is history. */
#pragma once

#include "steps/step.h"

#define FRESH_START_FILE "fresh-start"
#define FRESH_START_DETAIL "taking up the founding that an operator has ordered"

/* For the commands. It also lifts an order to leave. */
int fresh_start_order(const Paths *paths, Error *err);

/* True until the step's record has been put right, so ask this before reading that. */
bool fresh_start_is_pending(const Paths *paths);

/* For the step: true if there was such an order. */
bool fresh_start_take(Step *step);
