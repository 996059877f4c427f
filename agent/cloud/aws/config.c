#include "cloud/aws/config.h"

static const Key keys[] = {
    KEY(AwsConfig, "S3", KEY_URL, s3),
    KEY(AwsConfig, "S3Region", KEY_NAME, s3_region),
    KEY(AwsConfig, "EC2", KEY_URL, ec2),
    KEY(AwsConfig, "CloudFormation", KEY_URL, cloudformation),
    KEY(AwsConfig, "AutoScaling", KEY_URL, autoscaling),
    KEY(AwsConfig, "TerminationHook", KEY_TEXT, termination_hook, .section = "Cluster"),
    { 0 },
};

const KeyTable aws_keys = { "Endpoints", keys, sizeof(AwsConfig) };

bool aws_has_launch_hook(const Config *config) {
    FOR_EACH (signal, &config->signals)
        if (signal->hook)
            return true;
    return false;
}
