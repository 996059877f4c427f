/* Resource Manager's long-running operations. */
#pragma once

#include "cloud/azure/arm.h"

/* Posts `body`, and blocks until the work has ended, for up to 10 minutes.
 *   -EBUSY  Azure turned it down for now, or it ended in failure
 * After any other error that is not permanent, the work may still be going on. */
int arm_operate(Arm *arm, const ArmCall *call, json_object *body, Error *err);
