/* Scheduled Events, of which every VM of a group sees all. */
#pragma once

#include "cloud/azure/imds.h"

/* As FleetOps.notice. */
int azure_notice(AzureImds *imds, Error *err);

/* Lets this VM's end begin. An event that names other VMs too is left to run its time, since one
 * acknowledgement would release it for all of them. */
int azure_acknowledge(AzureImds *imds, Error *err);
