/* OpenStack as a platform: the config drive if there is one, else the metadata service. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_openstack;
