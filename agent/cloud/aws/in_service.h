/* The cluster step watches the target state for a notice, and the signal step for a return to service. While
 * it is InService, the first leaves a note in the runtime directory, so that the second need not ask too. */
#pragma once

#include "base/clock.h"

/* After each look. */
void in_service_note(bool in_service);

/* When the present, unbroken run of InService began. 0 if there is none, or the last look is old. */
Usec in_service_since(void);
