#include "cloud/cloud.h"

#include "cloud/aws/autoscaling.h"
#include "cloud/aws/platform.h"
#include "cloud/azure/imds.h"
#include "cloud/azure/platform.h"
#include "cloud/gce/platform.h"
#include "cloud/nocloud.h"
#include "cloud/openstack.h"

static bool detect_always(void) {
    return true;
}

static const CloudOps cloud_none = { .name = "none",
                                     .detect = detect_always,
                                     .user_data = nocloud_user_data };

/* In the order of detection. */
static const CloudOps *const platforms[] = { &cloud_aws, &cloud_azure, &cloud_gce, &cloud_openstack,
                                             &cloud_none };

static int check_termination_hook(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;
    const char *platform = config->node.platform;

    if (!cluster->termination_hook)
        return 0;
    if (!str_eq(platform, "auto") && !str_eq(platform, cloud_aws.name))
        return section_error(cluster->source, "TerminationHook", err,
                             "TerminationHook= names a hook of AWS Auto Scaling, but Platform= is %s",
                             platform);
    if (!aws_hook_name_is_valid(cluster->termination_hook))
        return section_error(cluster->source, "TerminationHook", err,
                             "TerminationHook=: " AWS_HOOK_NAME_RULE);
    return 0;
}

int cloud_check_config(const Config *config, Error *err) {
    auto_strlist StrList names = { 0 };

    strlist_add(&names, "auto");
    for (size_t i = 0; i < ELEMENTS(platforms); i++)
        strlist_add(&names, platforms[i]->name);
    if (strlist_has(&names, config->node.platform))
        return azure_check_identity(config, err) ?: check_termination_hook(config, err);
    return section_error_choice(config->node.source, "Platform", config->node.platform, &names, err);
}

const CloudOps *cloud_select(const Config *config) {
    const char *wanted = config->node.platform;

    for (size_t i = 0; i < ELEMENTS(platforms); i++)
        if (str_eq(wanted, "auto") ? platforms[i]->detect() : str_eq(wanted, platforms[i]->name))
            return platforms[i];
    return &cloud_none;
}

bool cloud_can_attach(const char *device) {
    for (size_t i = 0; i < ELEMENTS(platforms); i++)
        if (platforms[i]->attach && platforms[i]->attach->takes(device))
            return true;
    return false;
}
