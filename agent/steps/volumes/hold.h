/* On the first boot, nothing says which services Before= will name until the user data has been read. So the
 * services that the boot is about to start wait for that, unless reading it may need them. */
#pragma once

#include "io/systemd.h"
#include "steps/step.h"

/* Early in the boot: orders those services after a transient unit, which runs hold_end(). */
int hold_begin(Systemd *systemd, Error *err);

/* Waits for the config step, at most 90 s, and calls hold_install(). */
int hold_end(Step *step, Systemd *systemd, Error *err);

/* Puts the drop-ins for Before= in place, so that later boots need no hold. `step` has its configuration. */
int hold_install(const Step *step, Systemd *systemd, Error *err);
