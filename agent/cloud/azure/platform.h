/* Platform=azure. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_azure;
