/* The fleet on Azure: Resource Manager for VMs, and Scheduled Events for this one's end. */
#pragma once

#include "cloud/fleet.h"

extern const FleetOps fleet_azure;
