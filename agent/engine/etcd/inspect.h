/* What etcd's members say about themselves, and which of their versions may meet. */
#pragma once

#include "engine/inspect.h"

extern const InspectOps etcd_inspection;
