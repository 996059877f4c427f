/* Instances, as EC2 lists them. Its listings lag: an instance that is missing may be just born. */
#pragma once

#include "cloud/aws/client.h"
#include "cloud/fleet.h"

/* As FleetOps.look_up. Also sets the addresses that EC2 gives. `grouped` is as below. */
int ec2_look_up(Aws *aws, Vms *vms, StrList *grouped, Error *err);

/* Appends the instances with this tag, and to `grouped` the ids of those in an Auto Scaling group.
 */
int ec2_list_tagged(Aws *aws, const char *key, const char *value, Vms *out, StrList *grouped, Error *err);
