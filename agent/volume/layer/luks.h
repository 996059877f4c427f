/* Encrypt=: looking at the device below, and running cryptsetup. */
#pragma once

#include "volume/observation.h"

#define SYSTEMD_CRYPTSETUP "/lib/systemd/systemd-cryptsetup"

/* Fills in `luks`, `luks_decision` and `opened`, from `encrypted`, which may be NULL. The caller has set the
 * key's absence. */
void luks_observe(Observation *seen);

/* For the actions that start with LUKS_. A wrong key is a permanent error. */
int luks_act(const Observation *seen, VolumeAction action, Error *err);
