/* The keys that concern only AWS. */
#pragma once

#include "config/config.h"

typedef struct AwsConfig {
    const Section *source;
    const char *s3, *s3_region, *ec2, *cloudformation, *autoscaling; /* in [Endpoints] */
    const char *termination_hook;
} AwsConfig;

extern const KeyTable aws_keys;

static inline const AwsConfig *aws_config(const Config *config) {
    return config_values(config, &aws_keys);
}

bool aws_has_launch_hook(const Config *config);
