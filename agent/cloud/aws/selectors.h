/* How Device= names AWS's disks on the machine. */
#pragma once

#include "cloud/selector.h"

#define MODEL_EBS "Amazon Elastic Block Store"
#define MODEL_INSTANCE_STORE "Amazon EC2 NVMe Instance Storage"

extern const DiskSelector aws_disk_selectors[];

/* "/dev/sdf" for "sdf", "/dev/sdf" and "/dev/xvdf" alike; else NULL. */
char *aws_slot(const char *value);
char *aws_slot_of(const Disk *disk);

/* The digits of an EBS volume's id, which only Nitro shows; else NULL. */
char *aws_volume_of(const Disk *disk);
