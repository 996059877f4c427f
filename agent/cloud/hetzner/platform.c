#include "cloud/hetzner/platform.h"

#include "cloud/hetzner/config.h"
#include "cloud/hetzner/fleet.h"
#include "cloud/hetzner/metadata.h"
#include "cloud/hetzner/volumes.h"

/* It has no detect(). Hetzner's servers also run as plain VMs, and those must keep their node ids. */
const CloudOps cloud_hetzner = {
    .name = "hetzner",
    .keys = &hetzner_keys,
    .identify = hetzner_identify,
    .user_data = hetzner_user_data,
    .fleet = &fleet_hetzner,
    .disk_selectors = hetzner_disk_selectors,
    .attach = &attach_hetzner,
};
