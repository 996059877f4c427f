/* The one next thing to do for a volume's encryption, from the facts alone. */
#pragma once

#include "volume/decide_device.h"

#define LUKS_TYPE "crypto_LUKS"

/* The label of a header whose key was never stored. */
#define LABEL_EPHEMERAL "muster-ephemeral"

typedef struct LuksFacts {
    DeviceFacts below; /* an empty node if there is none yet */
    Phrase opened;     /* the device that is open on it, whoever opened it */
    uint64_t opened_size;
    Phrase stale;       /* this volume's device, on disks that have gone */
    Phrase key_absence; /* why the key cannot be had now */
} LuksFacts;

/* VOLUME_NONE once the opened device can be used, or while there is nothing below. */
VolumeDecision luks_decide(const VolumeConfig *volume, const LuksFacts *facts);

/* For a device that is in use. */
VolumeDecision luks_decide_care(const VolumeConfig *volume, const LuksFacts *facts);
