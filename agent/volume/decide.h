/* The one next thing to do for a volume, from the facts alone. */
#pragma once

#include "volume/decide_device.h"

VolumeDecision volume_decide(const VolumeConfig *volume, const VolumeFacts *facts);

/* As `muster plan` names it. */
const char *volume_action_name(VolumeAction action);
