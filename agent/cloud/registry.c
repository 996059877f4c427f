#include "cloud/cloud.h"

#include "cloud/aws/platform.h"
#include "cloud/azure/platform.h"
#include "cloud/gce/platform.h"
#include "cloud/hetzner/platform.h"
#include "cloud/nocloud.h"
#include "cloud/openstack.h"
#include "node/machine.h"

static const CloudOps cloud_none = { .name = "none", .user_data = nocloud_user_data };

const CloudOps *const platforms[] = { &cloud_aws,       &cloud_azure, &cloud_gce, &cloud_hetzner,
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

static const CloudOps *detect(void) {
    auto_free char *vendor = machine_dmi("sys_vendor");
    auto_free char *bios = machine_dmi("bios_version");
    auto_free char *product = machine_dmi("product_name");
    auto_free char *serial = machine_dmi("product_serial");
    auto_free char *tag = machine_dmi("chassis_asset_tag");

    for (size_t i = 0; platforms[i]; i++)
        if (platforms[i]->detect && platforms[i]->detect(&(Dmi){ vendor, bios, product, serial, tag }))
            return platforms[i];
    return &cloud_none;
}

const CloudOps *cloud_select(const Config *config) {
    for (size_t i = 0; platforms[i]; i++)
        if (str_eq(config->node.platform, platforms[i]->name))
            return platforms[i];
    return str_eq(config->node.platform, "auto") ? detect() : &cloud_none;
}

void cloud_add_secrets(StrList *out) {
    for (size_t i = 0; platforms[i]; i++)
        if (platforms[i]->add_secrets)
            platforms[i]->add_secrets(out);
}

bool cloud_can_attach(const char *device) {
    for (size_t i = 0; platforms[i]; i++)
        if (platforms[i]->attach && platforms[i]->attach->takes(device))
            return true;
    return false;
}
