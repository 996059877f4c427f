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

static Fleet *open_fleet(const Config *config, const Node *node) {
    AzureFleet *self = NEW(AzureFleet);

    *self = (AzureFleet){ .fleet = { &fleet_azure, node->account }, .arm = arm_new(config, NULL) };
    return &self->fleet;
}

static void close_fleet(Fleet *fleet) {
    arm_free(arm_of(fleet));
    free(fleet);
}

static int look_up(Fleet *fleet, Vms *vms, Error *err) {
    return azure_look_up(arm_of(fleet), vms, err);
}

static int discover(Fleet *fleet, const char *tag, Vms *out, Error *err) {
    return azure_discover(arm_of(fleet), tag, out, err);
}

static int notice(Fleet *fleet, Error *err) {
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

static int release(Fleet *fleet, Error *err) {
    return azure_acknowledge(arm_imds(arm_of(fleet)), err);
}

const FleetOps fleet_azure = {
    .open = open_fleet,
    .close = close_fleet,
    .look_up = look_up,
    .discover = discover,
    .notice = notice,
    .release = release,
};
