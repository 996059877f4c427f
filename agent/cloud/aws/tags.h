/* This instance's tags. */
#pragma once

#include "cloud/aws/client.h"

/* Gives the value of each of `keys`, in order: from the metadata service if it serves
 * them all, else from EC2. -ESRCH, which may pass, when one is not set. Only on EC2. */
int aws_own_tags(Aws *aws, const char *instance_id, const StrList *keys, StrList *values, Error *err);

/* The same, from EC2 alone. */
int ec2_tags(Aws *aws, const char *instance_id, const StrList *keys, StrList *values, Error *err);
