/* A VM in a warm pool must take no volume and join nothing. */
#pragma once

#include "steps/step.h"

/* For the config step: returns once the VM is in service, and starts the deadline afresh if it had to wait.
 * Meanwhile the deadline is FOREVER. A VM that `has_served` in an earlier boot goes on if the cloud cannot be
 * asked; any other gets -ETIMEDOUT at its deadline. */
int warm_pool_wait(Step *step, const Config *config, bool has_served, Error *err);
