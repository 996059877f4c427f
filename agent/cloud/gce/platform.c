#include "cloud/gce/platform.h"

#include "base/encoding.h"
#include "cloud/gce/config.h"
#include "cloud/gce/disks.h"
#include "cloud/gce/fleet.h"
#include "cloud/gce/metadata.h"
#include "cloud/gce/origin.h"
#include "cloud/gce/selectors.h"
#include "config/userdata.h"
#include "node/address.h"

static bool gce_detect(const Dmi *dmi) {
    return str_eq(dmi->product_name, "Google Compute Engine") ||
           str_after(dmi->product_serial ?: "", "GoogleCloud-");
}

static int gce_identify(const Config *config, Node *node, Error *err) {
    const char *server = config->endpoints.metadata;
    auto_buffer Buffer address = { 0 };
    GcePlace place;

    int r = gce_locate(server, &place, err);
    if (r < 0)
        return r;

    /* A VM with only IPv6 has none. */
    r = gce_metadata_get(server, "instance/network-interfaces/0/ip", true, &address, err);
    if (r < 0 && r != -ENOENT)
        return r;

    /* With the project: a VM of another one is not in our listings, and must not read as gone. */
    auto_free char *region = str_printf("%s/%s", place.project, place.region);
    str_replace(&node->id, place.id);
    str_replace(&node->region, region);
    str_replace(&node->account, place.project);
    str_replace(&node->platform_address, address_is_literal(buffer_text(&address)) ? address.data : NULL);
    return 0;
}

/* cloud-init's key, which may hold our part among others. */
static int shared_user_data(const char *server, Buffer *out, Error *err) {
    auto_buffer Buffer raw = { 0 };
    auto_buffer Buffer encoding = { 0 };

    int r = gce_metadata_get(server, "instance/attributes/user-data", true, &raw, err);
    if (r >= 0)
        r = gce_metadata_get(server, "instance/attributes/user-data-encoding", true, &encoding, err);
    if (r < 0 && r != -ENOENT)
        return r;

    if (!str_eq(buffer_text(&encoding), "base64"))
        buffer_add(out, buffer_text(&raw), raw.size);
    else if (!base64_decode(buffer_text(&raw), raw.size, out))
        return error_permanent(err, -EINVAL,
                               "the metadata key user-data is not base64, as user-data-encoding says");
    return 0;
}

static int gce_user_data(const Config *config, Buffer *out, Error *err) {
    auto_buffer Buffer ours = { 0 };

    int r = gce_metadata_get(config->endpoints.metadata, "instance/attributes/muster", true, out, err);
    if (r == -ENOENT)
        return shared_user_data(config->endpoints.metadata, out, err);

    /* Unlike user-data, it cannot be meant for another program. */
    if (r >= 0 && (r = userdata_extract(buffer_text(out), out->size, &ours, err)) == 0)
        return error_permanent(err, -EINVAL, "the metadata key muster must start with the line #muster");
    return MIN(r, 0);
}

const CloudOps cloud_gce = {
    .name = "gce",
    .keys = &gce_keys,
    .detect = gce_detect,
    .identify = gce_identify,
    .user_data = gce_user_data,
    .fleet = &fleet_gce,
    .disk_selectors = gce_disk_selectors,
    .disk_names = gce_disk_names,
    .disk_id = gce_disk_id,
    .attach = &attach_gce,
};
