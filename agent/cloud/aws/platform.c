#include "cloud/aws/platform.h"

#include "cloud/aws/ebs.h"
#include "cloud/aws/fleet.h"
#include "cloud/aws/imds.h"
#include "node/machine.h"

bool aws_dmi_matches(const char *sys_vendor, const char *bios_version) {
    /* Nitro names itself. The older Xen hosts differ from other Xen hosts in their BIOS version. */
    return str_eq(sys_vendor, "Amazon EC2") ||
           (str_eq(sys_vendor, "Xen") && bios_version && str_ends_with(bios_version, ".amazon"));
}

static bool aws_detect(void) {
    auto_free char *sys_vendor = machine_dmi("sys_vendor");
    auto_free char *bios_version = machine_dmi("bios_version");

    return aws_dmi_matches(sys_vendor, bios_version);
}

static int aws_identify(const Config *config, Node *node, Error *err) {
    auto_imds Imds imds = imds_make(config);

    return imds_identify(&imds, node, err);
}

static int aws_user_data(const Config *config, Buffer *out, Error *err) {
    auto_imds Imds imds = imds_make(config);

    return imds_get_optional(&imds, "user-data", out, err) < 0 ? -EIO : 0;
}

const CloudOps cloud_aws = {
    .name = "aws",
    .detect = aws_detect,
    .identify = aws_identify,
    .user_data = aws_user_data,
    .fleet = &fleet_aws,
    .attach = &attach_ebs,
};
