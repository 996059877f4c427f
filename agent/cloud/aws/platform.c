#include "cloud/aws/platform.h"

#include "cloud/aws/autoscaling.h"
#include "cloud/aws/config.h"
#include "cloud/aws/credentials.h"
#include "cloud/aws/ebs.h"
#include "cloud/aws/fleet.h"
#include "cloud/aws/imds.h"
#include "cloud/aws/origin.h"
#include "cloud/aws/selectors.h"

/* Nitro names itself. The older Xen hosts differ from other Xen hosts in their BIOS version. */
static bool aws_detect(const Dmi *dmi) {
    return str_eq(dmi->sys_vendor, "Amazon EC2") ||
           (str_eq(dmi->sys_vendor, "Xen") && str_ends_with(dmi->bios_version ?: "", ".amazon"));
}

static int aws_identify(const Config *config, Node *node, Error *err) {
    auto_imds Imds imds = { config };

    return imds_identify(&imds, node, err);
}

static int aws_user_data(const Config *config, Buffer *out, Error *err) {
    auto_imds Imds imds = { config };

    return imds_get_optional(&imds, "user-data", out, err) < 0 ? -EIO : 0;
}

static int aws_in_warm_pool(const Config *config, bool was, Error *err) {
    auto_imds Imds imds = { config };
    AwsTarget target = TARGET_NONE;

    int r = aws_target(&imds, &target, err);
    if (r < 0)
        return r;

    /* The item can appear after the boot has begun. Only a hook shows that there is one to wait for. */
    if (target == TARGET_NONE && (was || aws_has_launch_hook(config)))
        return error_set(err, -EAGAIN, "Auto Scaling has given it no target state; is it in a group?");
    return target == TARGET_WARM_POOL || (was && target == TARGET_TERMINATED);
}

static int check_termination_hook(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;
    const char *platform = config->node.platform, *hook = aws_config(config)->termination_hook;

    if (!hook)
        return 0;
    if (!str_eq(platform, "auto") && !str_eq(platform, cloud_aws.name))
        return section_error(cluster->source, "TerminationHook", err,
                             "TerminationHook= names a hook of AWS Auto Scaling, but Platform= is %s",
                             platform);
    if (!aws_hook_name_is_valid(hook))
        return section_error(cluster->source, "TerminationHook", err,
                             "TerminationHook=: " AWS_HOOK_NAME_RULE);
    return 0;
}

const CloudOps cloud_aws = {
    .name = "aws",
    .keys = &aws_keys,
    .check_config = check_termination_hook,
    .detect = aws_detect,
    .identify = aws_identify,
    .user_data = aws_user_data,
    .in_warm_pool = aws_in_warm_pool,
    .add_secrets = aws_static_secrets,
    .fleet = &fleet_aws,
    .disk_selectors = aws_disk_selectors,
    .arrives_as_noise = aws_arrives_as_noise,
    .disk_id = aws_disk_id,
    .attach = &attach_ebs,
};
