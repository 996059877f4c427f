/* Type=gce: the verdict as a guest attribute, for the deployer to poll. */
#include "cloud/gce/metadata.h"
#include "signal/types.h"
#include "signal/webhook.h"

#define ITEM "instance/guest-attributes/muster/verdict"

static int gce_send(Sender *sender, const Verdict *verdict, Error *err) {
    const char *server = sender->config->endpoints.metadata;
    auto_json json_object *report = webhook_report(verdict);
    auto_buffer Buffer stored = { 0 };

    if (!str_eq(sender->node->platform, "gce"))
        return error_permanent(err, -ENODATA, "this machine is not a GCE instance");

    /* Beyond ten calls a minute, the server may drop a write without saying so. */
    int r = gce_metadata_put(server, ITEM, json_text(report), err);
    if (r >= 0)
        r = gce_metadata_get(server, ITEM, false, &stored, err);
    if (r == -EPERM)
        return error_permanent(err, r, "%s; set the metadata key enable-guest-attributes=TRUE", err->text);
    if (r >= 0 && !str_eq(buffer_text(&stored), json_text(report)))
        return error_set(err, -EAGAIN, "metadata service: it has not kept the guest attribute");
    return r;
}

const SignalOps signal_gce = {
    .type = "gce",
    .platform = "gce",
    .platform_title = "GCE",
    .send = gce_send,
};
