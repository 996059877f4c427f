/* The one rule by which a disk may be written over, for a file system and for every layer below it. */
#pragma once

#include "config/config.h"
#include "volume/facts.h"

/* A gap below this is what a format leaves over, not a disk that has grown. */
#define GROWTH_WORTHWHILE (16 * MIB)

PRINTF_LIKE(2) VolumeDecision volume_decision(VolumeAction action, const char *format, ...);

/* Refuses a device that is the system's or another volume's; else VOLUME_NONE. `name` is for the reason. */
VolumeDecision device_decide_ownership(const DeviceFacts *device, const char *name);

/* Gives VOLUME_MOUNT if the device holds `type`, as libblkid names it, and VOLUME_FORMAT if it may be given
 * that. Otherwise it waits or refuses. */
VolumeDecision device_decide(const VolumeConfig *volume, const DeviceFacts *device, const char *type,
                             const char *name);
