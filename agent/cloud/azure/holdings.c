#include "cloud/azure/holdings.h"

#include <inttypes.h>

#include "base/memory.h"
#include "cloud/azure/vms.h"

typedef struct Collector {
    const AzureInstance *self;
    const char *name, *tag;
    Holdings *holdings;
} Collector;

void holdings_clear(Holdings *holdings) {
    FOR_EACH (managed, holdings) {
        free(managed->id);
        free(managed->name);
        free(managed->managed_by);
    }
    free(holdings->items);
    *holdings = (Holdings){ 0 };
}

static void read_zone(json_object *item, const AzureInstance *self, CloudDisk *disk) {
    const char *zone = json_as_string(json_first(json_get_array(item, "zones"))) ?: "";
    const char *location = json_get_string(item, "location") ?: "";
    bool in_every_zone = str_ends_with(json_get_string(json_get_object(item, "sku"), "name") ?: "", "_ZRS");

    STR_FORMAT(disk->zone, "%s of %s", zone[0] ? zone : "none", location);
    disk->in_zone = azure_eq(location, self->location) && (in_every_zone || str_eq(zone, self->zone));
}

static int visit_disk(json_object *item, void *context, Error *err) {
    Collector *collector = context;
    json_object *properties = json_get_object(item, "properties");
    const char *id = json_get_string(item, "id"), *name = json_get_string(item, "name");
    const char *holder = json_get_string(item, "managedBy"),
               *state = json_get_string(properties, "diskState");

    if (!id || !name || strlen(id) + strlen(name) + strlen(holder ?: "") > 2 * KIB)
        return error_set(err, -EBADMSG, "Azure lists a disk without its id or name");

    /* Tags can land on OS disks too. */
    bool selected = collector->tag ? azure_has_tag(item, collector->tag) : azure_eq(name, collector->name);
    if (json_get_string(properties, "osType") && (collector->tag || azure_eq(holder, collector->self->id)))
        return 0;
    if (!selected && !azure_eq(holder, collector->self->id))
        return 0;

    ManagedDisk *managed = APPEND(collector->holdings);
    *managed = (ManagedDisk){
        .disk = { .selected = selected, .shared = json_get_u64(properties, "maxShares") > 1 },
        .id = str_dup(id),
        .name = str_dup(name),
        .managed_by = str_empty(holder) ? NULL : str_dup(holder),
    };
    read_zone(item, collector->self, &managed->disk);
    if (managed->managed_by)
        managed->disk.state = CLOUD_DISK_ATTACHED;
    else if (azure_eq(state, "Unattached") &&
             azure_eq(json_get_string(properties, "provisioningState"), "Succeeded"))
        managed->disk.state = CLOUD_DISK_FREE;
    return 0;
}

static ManagedDisk *find_or_add(Holdings *holdings, const char *id, const char *name) {
    FOR_EACH (managed, holdings)
        if (azure_eq(managed->id, id))
            return managed;

    ManagedDisk *added = APPEND(holdings);
    *added = (ManagedDisk){ .id = str_dup(id), .name = str_dup(name) };
    return added;
}

/* "succeeded", "updating", "failed/CODE"; "" if the view does not say. */
static const char *progress_of(json_object *vm, const char *name) {
    JSON_FOR_EACH (view, json_get_array(json_get_object(vm, "instanceView"), "disks"))
        if (azure_eq(json_get_string(view, "name"), name))
            return arm_status(view, "ProvisioningState/") ?: "";
    return "";
}

static void mark_here(ManagedDisk *managed, CloudDiskState state) {
    managed->disk.here = true;
    managed->disk.state = state;
}

/* A VM's model lists what was asked for, whether or not that has happened. */
static void judge_listed(const Collector *collector, json_object *vm, json_object *entry,
                         ManagedDisk *managed) {
    const char *progress = progress_of(vm, managed->name),
               *vm_state = json_get_string(vm, "provisioningState");
    bool leaving = json_get_bool(entry, "toBeDetached"),
         ours = azure_eq(managed->managed_by, collector->self->id);
    bool lost = managed->managed_by && !ours && !managed->disk.shared;
    bool done = progress[0] ? azure_eq(progress, "succeeded")
                            : azure_eq(vm_state, "Succeeded") || (azure_eq(vm_state, "Failed") && ours);

    if (done && !leaving) {
        mark_here(managed, CLOUD_DISK_ATTACHED);
        STR_FORMAT(managed->disk.place, "azure:lun%" PRIu64, managed->lun);
    } else if (collector->holdings->busy ||
               (!leaving && !azure_eq(vm_state, "Failed") && !str_after(progress, "failed")))
        mark_here(managed, leaving ? CLOUD_DISK_DETACHING : CLOUD_DISK_ATTACHING);
    else {
        managed->blocks_vm = leaving || lost;
        managed->half_attached = !managed->blocks_vm;
        if (!lost)
            managed->disk.state = CLOUD_DISK_FREE;
    }
}

static int read_model(const Collector *collector, json_object *vm, Error *err) {
    Holdings *holdings = collector->holdings;
    json_object *profile = json_get_object(vm, "storageProfile");
    const char *state = json_get_string(vm, "provisioningState");

    if (!profile || !state)
        return error_set(err, -EBADMSG, "Azure's record of this VM has no storage profile or state");
    holdings->busy = azure_eq(state, "Updating");

    JSON_FOR_EACH (entry, json_get_array(profile, "dataDisks")) {
        const char *id = json_get_string(json_get_object(entry, "managedDisk"), "id");
        uint64_t lun = json_get_u64(entry, "lun");
        if (!json_object_is_type(json_object_object_get(entry, "lun"), json_type_int) || lun >= AZURE_LUNS)
            return error_set(err, -EBADMSG, "Azure lists a disk of this VM without a LUN");
        holdings->luns_taken |= UINT64_C(1) << lun;
        if (!id)
            continue;

        ManagedDisk *managed = find_or_add(holdings, id, json_get_string(entry, "name") ?: "");
        managed->in_model = true;
        managed->lun = lun;
        judge_listed(collector, vm, entry, managed);
    }

    /* A disk names its holder for a while after a detach, and for good after one that failed. */
    FOR_EACH (managed, holdings) {
        if (managed->in_model || !azure_eq(managed->managed_by, collector->self->id))
            continue;
        managed->blocks_vm = azure_eq(state, "Failed");
        if (managed->blocks_vm)
            managed->disk.state = CLOUD_DISK_FREE;
        else
            mark_here(managed, CLOUD_DISK_DETACHING);
    }
    return 0;
}

/* The disks come first: one that is attached between the two calls must not look like a failed detach. */
int holdings_read(Arm *arm, const char *name, const char *tag, Holdings *ret, Error *err) {
    Collector collector = { .name = name, .tag = tag, .holdings = ret };
    auto_rest_reply RestReply reply = { 0 };

    holdings_clear(ret);
    int r = azure_instance(arm_imds(arm), &collector.self, err);
    if (r < 0)
        return r;

    auto_free char *disks = path_join(collector.self->group, "providers/" COMPUTE "disks");
    auto_free char *action = arm_vm_action(collector.self->id, "read");
    r = arm_list(arm, &(ArmCall){ COMPUTE "disks/read", disks, "api-version=2025-01-02" }, visit_disk,
                 &collector, err);
    if (r >= 0)
        r = arm_get(arm, &(ArmCall){ action, collector.self->id, COMPUTE_WITH_VIEW }, &reply, err);
    return r < 0 ? r : read_model(&collector, json_get_object(reply.json, "properties"), err);
}
