/* Data volumes. */
#pragma once

#include "config/config.h"
#include "volume/identity.h"

/* Rejects what can be seen to be wrong without looking at a disk. */
int volume_check_config(const Config *config, Error *err);
