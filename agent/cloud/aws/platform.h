/* Platform=aws. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_aws;
