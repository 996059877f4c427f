/* Platform=aws. */
#pragma once

#include "cloud/ops.h"

extern const CloudOps cloud_aws;

/* Whether these DMI fields, any of which may be NULL, are those of an EC2 instance. */
bool aws_dmi_matches(const char *sys_vendor, const char *bios_version);
