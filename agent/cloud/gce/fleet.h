/* VMs by id, by managed instance group and by label; and notice of preemption. */
#pragma once

#include "cloud/fleet.h"

extern const FleetOps fleet_gce;
