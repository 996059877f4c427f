/* Raid=: looking at the disks and their array, and running mdadm. */
#pragma once

#include "volume/observation.h"

/* Fills in `base`, `raid`, `raid_decision`, `array` and the facts' match. The caller has set the array's
 * `waited_enough` and `hindrance`. */
void raid_observe(Observation *seen);

/* For the actions that start with ARRAY_. */
int raid_act(Observation *seen, const VolumeDecision *decision, Error *err);

/* Records which members of a running mirror have its newest data, before any more is written. */
int raid_note_current(const Observation *seen, Error *err);
