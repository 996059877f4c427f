/* Data volumes. */
#pragma once

#include "config/config.h"
#include "volume/identity.h"
#include "volume/layout.h"

/* Rejects what can be seen to be wrong without looking at a disk. */
int volume_check_config(const Config *config, Error *err);

/* Names a program that the volume's layers need, and that this machine lacks. */
int volume_check_programs(const VolumeConfig *volume, Error *err);

/* The volume that holds the engine's data must be required, and have a lasting key if it is a voter's. With
 * `belongs_on_volume`, one of the volumes must hold it, if there are any, unless the directory has data
 * already. */
int volume_check_data_directory(const Config *config, const char *directory, bool belongs_on_volume,
                                Error *err);
