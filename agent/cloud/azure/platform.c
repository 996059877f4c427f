#include "cloud/azure/platform.h"

#include "base/encoding.h"
#include "cloud/azure/config.h"
#include "cloud/azure/disks.h"
#include "cloud/azure/fleet.h"
#include "cloud/azure/imds.h"
#include "cloud/azure/origin.h"
#include "cloud/azure/selectors.h"

/* The vendor and the product are those of any Hyper-V guest. */
#define CHASSIS_ASSET_TAG "7783-7084-3265-9085-8269-3286-77"

/* As the Application Health extension reads it. */
#define HEALTH_STATE(state) "{\"ApplicationHealthState\":\"" state "\"}\n"

static bool azure_detect(const Dmi *dmi) {
    return str_eq(dmi->chassis_asset_tag, CHASSIS_ASSET_TAG);
}

static int azure_identify(const Config *config, Node *node, Error *err) {
    auto_azure_imds AzureImds imds = { config };
    const AzureInstance *self = NULL;

    int r = azure_instance(&imds, &self, err);
    if (r < 0)
        return r;

    /* A node judges only the VMs of its own `region`, and on Azure it sees no further than its resource
     * group. */
    auto_free char *group = str_lower(str_dup(self->group));
    auto_free char *digest = sha256_hex(group, strlen(group));
    auto_free char *region = str_printf("%.32s/%.16s", self->location, digest);

    str_replace(&node->id, self->vm_id);
    str_replace(&node->region, region);
    str_replace(&node->account, strlen(group) <= 200 ? group : digest);
    str_replace(&node->platform_address, self->address);
    return 0;
}

const CloudOps cloud_azure = {
    .name = "azure",
    .keys = &azure_keys,
    .check_config = azure_check_identity,
    .detect = azure_detect,
    .identify = azure_identify,
    .user_data = azure_user_data,
    .fleet = &fleet_azure,
    .disk_selectors = azure_disk_selectors,
    .disk_names = azure_disk_names,
    .health_probe = { "/azure", HEALTH_STATE("Healthy"), HEALTH_STATE("Unhealthy") },
    .disk_id = azure_disk_id,
    .attach = &attach_azure,
};
