/* Google Compute Engine as a platform. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_gce;

/* Either may be NULL. */
bool gce_dmi_matches(const char *product_name, const char *product_serial);
