/* The VMs of this VM's resource group: those on their own, and those of Flexible and Uniform scale sets. */
#pragma once

#include "cloud/azure/arm.h"
#include "cloud/fleet.h"

/* As FleetOps.look_up. Azure cannot be asked for a vmId, so this lists them all. */
int azure_look_up(Arm *arm, Vms *vms, Error *err);

/* As FleetOps.discover. */
int azure_discover(Arm *arm, const char *tag, Vms *out, Error *err);

/* Whether a resource has the tag "KEY=VALUE". Keys compare without case. */
bool azure_has_tag(json_object *resource, const char *pair);
