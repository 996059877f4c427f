/* OpenStack as a platform: the config drive if there is one, else the metadata service. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_openstack;

/* Either may be NULL. */
bool openstack_dmi_matches(const char *product_name, const char *chassis_asset_tag);
