/* Hetzner Cloud as a platform. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_hetzner;
