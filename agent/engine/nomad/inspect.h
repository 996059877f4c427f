/* What Nomad's servers say about themselves, and which of their versions may meet. */
#pragma once

#include "engine/inspect.h"

extern const InspectOps nomad_inspection;
