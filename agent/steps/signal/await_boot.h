/* Watching the other steps and the Require= units, for the signal step. */
#pragma once

#include "signal/verdict.h"
#include "steps/step.h"

/* Returns once the boot has succeeded or failed, and a failure has been reported. True when a unit is to
 * blame for it, which then no other step's record shows. `watch` is from records_watch(). */
bool await_boot(Step *step, int watch, Verdict *ret);
