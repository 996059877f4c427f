/* Azure's word on the VMs of a cluster. */
#pragma once

#include "cloud/fleet.h"

extern const FleetOps fleet_azure;
