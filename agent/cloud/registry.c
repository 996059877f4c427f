#include "cloud/cloud.h"

#include "cloud/aws/platform.h"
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

const CloudOps *const platforms[] = { &cloud_aws,       &cloud_azure, &cloud_gce,
                                      &cloud_openstack, &cloud_none,  NULL };

int cloud_check_config(const Config *config, Error *err) {
    auto_strlist StrList names = { 0 };

    strlist_add(&names, "auto");
    for (size_t i = 0; platforms[i]; i++)
        strlist_add(&names, platforms[i]->name);
    if (!strlist_has(&names, config->node.platform))
        return section_error_choice(config->node.source, "Platform", config->node.platform, &names, err);

    int r = 0;
    for (size_t i = 0; r >= 0 && platforms[i]; i++)
        r = platforms[i]->check_config ? platforms[i]->check_config(config, err) : 0;
    return r;
}

const CloudOps *cloud_select(const Config *config) {
    const char *wanted = config->node.platform;

    for (size_t i = 0; platforms[i]; i++)
        if (str_eq(wanted, "auto") ? platforms[i]->detect() : str_eq(wanted, platforms[i]->name))
            return platforms[i];
    return &cloud_none;
}

bool cloud_can_attach(const char *device) {
    for (size_t i = 0; platforms[i]; i++)
        if (platforms[i]->attach && platforms[i]->attach->takes(device))
            return true;
    return false;
}
