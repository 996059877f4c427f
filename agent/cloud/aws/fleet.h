/* The fleet on AWS: EC2 for states and addresses, Auto Scaling for groups and hooks. */
#pragma once

#include "cloud/fleet.h"

extern const FleetOps fleet_aws;
