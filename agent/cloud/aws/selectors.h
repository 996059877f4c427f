/* How Device= names AWS's disks on the machine. */
#pragma once

#include "cloud/selector.h"

#define MODEL_EBS "Amazon Elastic Block Store"
#define MODEL_INSTANCE_STORE "Amazon EC2 NVMe Instance Storage"

extern const DiskSelector aws_disk_selectors[];
