#include "cloud/azure/fleet.h"

#include "base/memory.h"
#include "cloud/azure/events.h"
#include "cloud/azure/vms.h"

/* The first request switches Scheduled Events on, and may get no answer for two minutes. The cluster's loop
 * must not spend those waiting. */
#define REST_AFTER_SILENCE (15 * SECOND)

typedef struct AzureFleet {
    Fleet fleet;
    Arm *arm;
    Usec resting_until;
    Error silence;
} AzureFleet;

static Arm *arm_of(Fleet *fleet) {
    return ((AzureFleet *) fleet)->arm;
}

static Fleet *fleet_open(const Config *config, const Node *node) {
    AzureFleet *self = NEW(AzureFleet);

    *self = (AzureFleet){ .fleet = { &fleet_azure, node->account }, .arm = arm_new(config, NULL) };
    return &self->fleet;
}

static void fleet_close(Fleet *fleet) {
    arm_free(arm_of(fleet));
    free(fleet);
}

static int fleet_look_up(Fleet *fleet, Vms *vms, Error *err) {
    return azure_look_up(arm_of(fleet), vms, err);
}

static int fleet_discover(Fleet *fleet, const char *selector, Vms *out, Error *err) {
    if (str_eq(selector, "group"))
        return azure_list_own_set(arm_of(fleet), out, err);
    if (!str_after(selector, "tag:") || !strchr(selector, '='))
        return error_permanent(err, -EINVAL, "expected group or tag:KEY=VALUE");
    return azure_list_tagged(arm_of(fleet), str_after(selector, "tag:"), out, err);
}

static int fleet_notice(Fleet *fleet, Error *err) {
    AzureFleet *self = (AzureFleet *) fleet;

    if (clock_left(self->resting_until) > 0) {
        *err = self->silence;
        return -ETIMEDOUT;
    }

    int r = azure_notice(arm_imds(self->arm), err);
    if (r == -ETIMEDOUT) {
        self->silence = *err;
        self->resting_until = clock_now() + REST_AFTER_SILENCE;
    }
    return r;
}

/* Azure's time limit cannot be extended. */
static int fleet_hold(UNUSED Fleet *fleet, UNUSED Error *err) {
    return 0;
}

static int fleet_release(Fleet *fleet, Error *err) {
    return azure_acknowledge(arm_imds(arm_of(fleet)), err);
}

const FleetOps fleet_azure = {
    .open = fleet_open,
    .close = fleet_close,
    .look_up = fleet_look_up,
    .discover = fleet_discover,
    .notice = fleet_notice,
    .hold = fleet_hold,
    .release = fleet_release,
};
