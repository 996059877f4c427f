/* Gathers the facts about one volume, from its disks up to its mount points, and changes nothing. */
#pragma once

#include "volume/observation.h"

/* The caller has set `site`, `to_act` and `raid.waited_enough`. */
int volume_observe(Observation *seen, Error *err);

/* Whether something is mounted at the path from a disk that has gone. */
bool observation_is_dead(const Observation *seen, const char *path);
