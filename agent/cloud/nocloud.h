/* User data on a machine without a metadata service, in the places where cloud-init's NoCloud looks. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

/* From a `cidata` drive, else a seed directory, else cloud-init's saved copy. -ENOMEDIUM if there is none of
 * them, which is not the same as one that holds nothing. */
int nocloud_user_data(const Config *config, Buffer *out, Error *err);
