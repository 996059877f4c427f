#include "cloud/azure/fleet.h"

#include "base/log.h"
#include "base/memory.h"
#include "cloud/azure/vms.h"

#define EVENTS_ITEM "scheduledevents?api-version=2020-07-01"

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

static bool ends_vm(json_object *event, const AzureInstance *self) {
    const char *type = json_get_string(event, "EventType");

    /* An evicted VM that is only deallocated keeps its disks, and may come back. */
    if (!azure_eq(type, "Terminate") && !(azure_eq(type, "Preempt") && self->deleted_on_eviction))
        return false;
    JSON_FOR_EACH (name, json_get_array(event, "Resources"))
        if (azure_eq(json_as_string(name), self->name))
            return true;
    return false;
}

/* Appends the events that end this VM to the array. */
static int find_endings(AzureImds *imds, json_object *out, Error *err) {
    const AzureInstance *self = NULL;
    auto_json json_object *document = NULL;

    int r = azure_instance(imds, &self, err);
    if (r >= 0)
        r = azure_imds_get(imds, EVENTS_ITEM, &document, err);
    if (r < 0)
        return r;

    json_object *events = json_get_array(document, "Events");
    if (!events)
        return error_set(err, -EBADMSG, "metadata service: the reply is no list of scheduled events");
    JSON_FOR_EACH (event, events)
        if (ends_vm(event, self))
            json_append(out, json_object_get(event));
    return 0;
}

static int notice(Fleet *fleet, Error *err) {
    auto_json json_object *endings = json_new_array();
    AzureFleet *self = (AzureFleet *) fleet;

    if (clock_left(self->resting_until) > 0) {
        *err = self->silence;
        return -ETIMEDOUT;
    }

    int r = find_endings(arm_imds(self->arm), endings, err);
    if (r == -ETIMEDOUT) {
        self->silence = *err;
        self->resting_until = clock_now() + REST_AFTER_SILENCE;
    }
    return r < 0 ? r : json_count(endings) > 0;
}

/* An event that names other VMs too runs its time, since one acknowledgement would release them all. */
static int release(Fleet *fleet, Error *err) {
    AzureImds *imds = arm_imds(arm_of(fleet));
    auto_json json_object *endings = json_new_array();
    auto_json json_object *body = json_new_object();
    json_object *requests = json_set(body, "StartRequests", json_new_array());

    int r = find_endings(imds, endings, err);
    if (r < 0)
        return r;
    JSON_FOR_EACH (event, endings) {
        if (!azure_eq(json_get_string(event, "EventStatus"), "Scheduled"))
            continue;
        if (json_count(json_get_array(event, "Resources")) > 1)
            log_info("not acknowledging the scheduled event, since it would end other VMs too");
        else
            json_set_string(json_append(requests, json_new_object()), "EventId",
                            json_get_string(event, "EventId"));
    }
    return json_count(requests) > 0 ? azure_imds_post(imds, EVENTS_ITEM, body, err) : 0;
}

const FleetOps fleet_azure = {
    .open = open_fleet,
    .close = close_fleet,
    .look_up = look_up,
    .discover = discover,
    .notice = notice,
    .release = release,
};
