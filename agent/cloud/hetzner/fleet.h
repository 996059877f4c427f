/* Hetzner's servers. Their group is their placement group, and they get no notice of their deletion. */
#pragma once

#include "cloud/fleet.h"

extern const FleetOps fleet_hetzner;
