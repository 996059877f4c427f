#include "cloud/gce/fleet.h"

#include "base/log.h"
#include "base/memory.h"
#include "cloud/gce/compute.h"
#include "node/address.h"

enum {
    IDS_PER_SEARCH = 40
};

typedef struct GceFleet {
    Fleet fleet;
    Compute compute;
    bool warned;
    bool fate_known, deleted_when_preempted;
} GceFleet;

static Fleet *open_fleet(const Config *config, const Node *node) {
    GceFleet *self = NEW(GceFleet);

    *self = (GceFleet){ .fleet = { &fleet_gce, node->account }, .compute = compute_make(config, node) };
    return &self->fleet;
}

static void close_fleet(Fleet *fleet) {
    compute_clear(&((GceFleet *) fleet)->compute);
    free(fleet);
}

static bool is_instance_id(const char *id) {
    uint64_t number = 0;

    return id && id[0] != '0' && str_to_u64(id, &number);
}

/* TERMINATED is GCE's word for a VM that is switched off. A state that is new to us may be a running one. */
static Vm read_vm(json_object *instance) {
    json_object *first = json_first(json_get_array(instance, "networkInterfaces"));
    const char *address = json_get_string(first, "networkIP") ?: json_get_string(first, "ipv6Address");
    bool off = STR_IN(json_get_string(instance, "status"), "PENDING", "STOPPING", "STOPPED", "SUSPENDING",
                      "SUSPENDED", "DEPROVISIONING", "TERMINATED");
    Vm vm = { .state = off ? VM_STOPPED : VM_RUNNING };

    STR_COPY(vm.id, json_get_string(instance, "id"));
    STR_COPY(vm.address, address && address_is_literal(address) ? address : "");
    return vm;
}

static int search_instances(Compute *compute, const char *filter, json_object *found, Error *err) {
    const ComputeSearch search = {
        .action = "compute.instances.list",
        .kind = "instances",
        .filter = filter,
        .fields = "id,status,zone,networkInterfaces(networkIP,ipv6Address)",
        .must_reach = compute->place.region,
    };
    int r = compute_search(compute, &search, found, err);

    /* Passing over it would make a VM look absent. */
    JSON_FOR_EACH (instance, found)
        if (r >= 0 && !is_instance_id(json_get_string(instance, "id")))
            return error_set(err, -EBADMSG, "GCE lists a VM without its id");
    return r;
}

static void add_terms(Buffer *filter, const char *field, const Vms *vms, VmState state) {
    FOR_EACH (vm, vms)
        if (vm->state == state)
            buffer_printf(filter, "%s(%s = %s)", filter->size > 0 ? " OR " : "", field, vm->id);
}

/* A deleted VM just vanishes from listings. The record of its deletion spares the wait for GoneAfter=. */
static void find_deletions(GceFleet *self, Vms *vms) {
    auto_json json_object *operations = json_new_array();
    auto_buffer Buffer filter = { 0 };
    Error err;

    add_terms(&filter, "targetId", vms, VM_ABSENT);
    const ComputeSearch search = {
        .action = "compute.globalOperations.list",
        .kind = "operations",
        .filter = buffer_text(&filter),
        .fields = "targetId,operationType,status,error",
    };
    if (filter.size > 0 && compute_search(&self->compute, &search, operations, &err) < 0 && !self->warned) {
        log_warning("a deleted VM counts as gone only after GoneAfter=: %s", err.text);
        self->warned = true;
    }
    JSON_FOR_EACH (operation, operations) {
        if (!str_eq(json_get_string(operation, "operationType"), "delete") ||
            !str_eq(json_get_string(operation, "status"), "DONE") || json_get_object(operation, "error"))
            continue;
        FOR_EACH (vm, vms)
            if (vm->state == VM_ABSENT && str_eq(vm->id, json_get_string(operation, "targetId")))
                vm->state = VM_TERMINATED;
    }
}

/* It asks for this VM too: a listing without it proves nothing about the others. */
static int look_up_batch(GceFleet *self, Vms *vms, Error *err) {
    auto_json json_object *found = json_new_array();
    auto_buffer Buffer filter = { 0 };
    auto_vms Vms listed = { 0 };

    FOR_EACH (vm, vms)
        vm->state = is_instance_id(vm->id) ? VM_ABSENT : VM_UNKNOWN;
    add_terms(&filter, "id", vms, VM_ABSENT);
    if (filter.size == 0)
        return 0;
    buffer_printf(&filter, " OR (id = %s)", self->compute.place.id);

    int r = search_instances(&self->compute, buffer_text(&filter), found, err);
    if (r < 0)
        return r;
    JSON_FOR_EACH (instance, found)
        *APPEND(&listed) = read_vm(instance);
    r = vms_take_listing(vms, &listed, self->compute.place.id, err);
    if (r >= 0)
        find_deletions(self, vms);
    return r;
}

static int look_up(Fleet *fleet, Vms *vms, Error *err) {
    GceFleet *self = (GceFleet *) fleet;

    int r = compute_locate(&self->compute, err);
    for (size_t done = 0; r >= 0 && done < vms->count; done += IDS_PER_SEARCH)
        r = look_up_batch(self, &(Vms){ vms->items + done, MIN(vms->count - done, IDS_PER_SEARCH) }, err);
    return r;
}

/* An entry without an id has no VM yet, and so no cluster. */
static int gather_members(json_object *page, void *context, UNUSED Error *err) {
    json_object *entries = json_get_array(page, "managedInstances");

    JSON_FOR_EACH (member, entries)
        if (is_instance_id(json_get_string(member, "id"))) {
            Vm *vm = APPEND((Vms *) context);
            STR_COPY(vm->id, json_get_string(member, "id"));
        }
    return (int) json_count(entries);
}

static int discover_group(GceFleet *self, Vms *members, Error *err) {
    auto_free char *group = NULL;

    int r = gce_own_group(self->compute.google->metadata, &group, err);
    if (r < 0)
        return r;

    auto_free char *path = str_printf("%s/listManagedInstances?maxResults=500", group);
    auto_free char *url = compute_url(&self->compute, path);
    const GoogleListing listing = {
        .google = self->compute.google,
        .request = { "compute.instanceGroupManagers.get", group, { .method = "POST", .url = url } },
        .visit = gather_members,
        .context = members,
    };
    r = google_list(listing, err);
    if (r < 0)
        return r;

    /* The group's list has no addresses. */
    FOR_EACH (vm, members)
        if (str_eq(vm->id, self->compute.place.id))
            return look_up(&self->fleet, members, err);
    return error_set(err, -EAGAIN, "%s does not list this VM yet", group);
}

static int discover_labelled(Compute *compute, const char *pair, Vms *labelled, Error *err) {
    auto_json json_object *found = json_new_array();
    auto_free char *filter = NULL;

    int r = compute_label_filter(pair, &filter, err);
    if (r >= 0)
        r = search_instances(compute, filter, found, err);
    JSON_FOR_EACH (instance, found)
        if (compute_is_within(json_get_string(instance, "zone"), compute->place.region))
            *APPEND(labelled) = read_vm(instance);
    return r;
}

static int discover(Fleet *fleet, const char *label, Vms *out, Error *err) {
    GceFleet *self = (GceFleet *) fleet;

    int r = compute_locate(&self->compute, err);
    if (r < 0)
        return r;
    return label ? discover_labelled(&self->compute, label, out, err) : discover_group(self, out, err);
}

/* A group makes a preempted VM anew. Any other is only stopped, unless it has been set to be deleted. */
static int learn_fate(GceFleet *self, Error *err) {
    auto_rest_reply RestReply reply = { 0 };
    auto_free char *group = NULL;

    int r = gce_own_group(self->compute.google->metadata, &group, err);
    if (r == -ESRCH && (r = compute_locate(&self->compute, err)) >= 0)
        r = compute_get_self(&self->compute, "scheduling", &reply, err);

    json_object *scheduling = json_get_object(reply.json, "scheduling");
    self->deleted_when_preempted =
        group || str_eq(json_get_string(scheduling, "instanceTerminationAction"), "DELETE");
    self->fate_known = r >= 0;
    return r;
}

static int notice(Fleet *fleet, Error *err) {
    GceFleet *self = (GceFleet *) fleet;
    auto_buffer Buffer text = { 0 };

    /* Neither word can be mistaken for a damaged reply, so one is enough. */
    int r = gce_metadata_get(self->compute.google->metadata, "instance/preempted", false, &text, err);
    auto_free char *preempted = str_trim(buffer_take(&text));
    if (r < 0 || str_eq(preempted, "FALSE"))
        return r;
    if (!str_eq(preempted, "TRUE"))
        return error_set(err, -EBADMSG, "metadata service: instance/preempted is malformed");
    r = self->fate_known ? 0 : learn_fate(self, err);
    return r < 0 ? r : self->deleted_when_preempted;
}

const FleetOps fleet_gce = {
    .open = open_fleet,
    .close = close_fleet,
    .look_up = look_up,
    .discover = discover,
    .notice = notice,
};
