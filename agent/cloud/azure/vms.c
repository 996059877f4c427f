#include "cloud/azure/vms.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "node/address.h"

#define INTERFACES "Microsoft.Network/networkInterfaces"
#define NETWORK_VERSION "api-version=2024-05-01"

typedef struct Listed {
    Vm vm; /* VM_UNKNOWN until its instance view is known */
    char *id;
} Listed;

/* Keeps the VMs that have one of `ids`, or the tag; with neither, all. */
typedef struct Search {
    Arm *arm;
    const AzureInstance *self;
    const Vms *ids;
    const char *tag;
    bool wants_addresses, saw_self;
    StrList uniform_sets;
    Listed *items;
    size_t count;
} Search;

static void search_clear(Search *search) {
    FOR_EACH (listed, search)
        free(listed->id);
    free(search->items);
    strlist_clear(&search->uniform_sets);
}
#define auto_search CLEANUP(search_clear)

bool azure_has_tag(json_object *resource, const char *pair) {
    json_object *tags = json_get_object(resource, "tags");
    size_t size = strcspn(pair, "=");

    if (!tags || !pair[size])
        return false;
    json_object_object_foreach (tags, key, value) {
        if (strlen(key) == size && strncasecmp(key, pair, size) == 0 &&
            str_eq(json_as_string(value), pair + size + 1))
            return true;
    }
    return false;
}

static const Vm *find_vm(const Vms *vms, const char *vm_id) {
    FOR_EACH (vm, vms)
        if (azure_eq(vm->id, vm_id))
            return vm;
    return NULL;
}

/* One that is still being created counts as running: it may be waiting for us before it reports ready. */
static VmState state_in_view(json_object *view) {
    const char *power = arm_status(view, "PowerState/") ?: "";

    return str_after(power, "stopp") || str_after(power, "deallocat") ? VM_STOPPED : VM_RUNNING;
}

/* They are kept from page to page, so their length counts. */
static bool is_resource_id(const char *id) {
    return id && id[0] == '/' && strlen(id) <= KIB;
}

static int visit_vm(json_object *item, void *context, Error *err) {
    Search *search = context;
    json_object *properties = json_get_object(item, "properties"),
                *view = json_get_object(properties, "instanceView");
    const char *id = json_get_string(item, "id"), *vm_id = json_get_string(properties, "vmId");

    /* Passing over it would make a VM look absent. */
    if (!is_resource_id(id) || !str_is_uuid(vm_id))
        return error_set(err, -EBADMSG, "Azure lists a VM without its ids: %.200s", id ?: "");

    search->saw_self = search->saw_self || azure_eq(vm_id, search->self->vm_id);

    const Vm *asked = search->ids ? find_vm(search->ids, vm_id) : NULL;
    if (search->ids ? !asked : search->tag && !azure_has_tag(item, search->tag))
        return 0;

    Listed *listed = APPEND(search);
    listed->id = str_dup(id);
    STR_COPY(listed->vm.id, vm_id);
    str_lower(listed->vm.id);
    if (azure_eq(json_get_string(properties, "provisioningState"), "Deleting"))
        listed->vm.state = VM_TERMINATED;
    else if (view || (asked && asked->ignore_power))
        listed->vm.state = state_in_view(view);
    return 0;
}

/* A lone interface or address need not say that it is the primary one. */
static bool is_secondary(json_object *properties) {
    return json_object_object_get(properties, "primary") && !json_get_bool(properties, "primary");
}

static int visit_interface(json_object *item, void *context, UNUSED Error *err) {
    json_object *properties = json_get_object(item, "properties");
    const char *owner = json_get_string(json_get_object(properties, "virtualMachine"), "id");

    FOR_EACH (listed, (Search *) context) {
        if (!azure_eq(listed->id, owner) || is_secondary(properties))
            continue;
        JSON_FOR_EACH (entry, json_get_array(properties, "ipConfigurations")) {
            json_object *settings = json_get_object(entry, "properties");
            const char *address = json_get_string(settings, "privateIPAddress");
            if (address && address_is_literal(address) && !is_secondary(settings))
                STR_COPY(listed->vm.address, address);
        }
    }
    return 0;
}

static int visit_set(json_object *item, void *context, Error *err) {
    const char *id = json_get_string(item, "id");

    if (!is_resource_id(id))
        return error_set(err, -EBADMSG, "Azure lists a scale set without its id");
    if (!azure_eq(json_get_string(json_get_object(item, "properties"), "orchestrationMode"), "Flexible"))
        strlist_add(&((Search *) context)->uniform_sets, id);
    return 0;
}

static int list(Search *search, const char *action, const char *parent, const char *child, const char *query,
                ArmVisit visit, Error *err) {
    auto_free char *path = path_join(parent, child);

    return arm_list(search->arm, &(ArmCall){ action, path, query }, visit, search, err);
}

static int list_uniform(Search *search, const char *set, Error *err) {
    size_t before = search->count;

    int r = list(search, COMPUTE "virtualMachineScaleSets/virtualMachines/read", set, "virtualMachines",
                 COMPUTE_WITH_VIEW, visit_vm, err);
    if (r < 0 || !search->wants_addresses || search->count == before)
        return r;
    return list(search, COMPUTE "virtualMachineScaleSets/networkInterfaces/read", set, "networkInterfaces",
                "api-version=2018-10-01", visit_interface, err);
}

/* Those of a Flexible set are resources like any lone VM. This comes first in a search. */
static int list_plain(Search *search, const char *query, Error *err) {
    const char *group = search->self->group;

    int r = list(search, COMPUTE "virtualMachines/read", group, "providers/" COMPUTE "virtualMachines", query,
                 visit_vm, err);
    if (r < 0 || !search->wants_addresses || search->count == 0)
        return r;
    return list(search, INTERFACES "/read", group, "providers/" INTERFACES, NETWORK_VERSION, visit_interface,
                err);
}

static int list_group(Search *search, Error *err) {
    int r = list_plain(search, COMPUTE_VERSION, err);
    if (r >= 0)
        r = list(search, COMPUTE "virtualMachineScaleSets/read", search->self->group,
                 "providers/" COMPUTE "virtualMachineScaleSets", COMPUTE_VERSION, visit_set, err);
    for (size_t i = 0; r >= 0 && i < search->uniform_sets.count; i++)
        r = list_uniform(search, search->uniform_sets.items[i], err);
    return r;
}

static int list_own_set(Search *search, Error *err) {
    const AzureInstance *self = search->self;

    if (!self->set)
        return error_permanent(err, -ESRCH, "this VM is in no scale set; use tag:KEY=VALUE");
    if (azure_is_uniform(self->id))
        return list_uniform(search, self->set, err);

    auto_free char *filter = str_printf("'virtualMachineScaleSet/id' eq '%s'", self->set);
    auto_free char *encoded = percent_encode(filter, "");
    auto_free char *query = str_printf(COMPUTE_WITH_VIEW "&$filter=%s", encoded);
    return list_plain(search, query, err);
}

/* A list of the whole group cannot have the instance views. */
static int ask_state(Search *search, Listed *listed, Error *err) {
    auto_free char *action = arm_vm_action(listed->id, "read");
    auto_rest_reply RestReply reply = { 0 };

    int r = arm_get(search->arm, &(ArmCall){ action, listed->id, COMPUTE_WITH_VIEW }, &reply, err);
    if (reply.http.status == 404)
        return error_set(err, -EAGAIN, "%s has gone since it was listed", listed->id);
    if (r >= 0)
        listed->vm.state =
            state_in_view(json_get_object(json_get_object(reply.json, "properties"), "instanceView"));
    return r;
}

/* Azure leaves out of a list, without a word, what the caller may not read. It does deny a name that nothing
 * has, unless the role covers that type of resource in the whole resource group. */
static int check_nothing_hidden(Search *search, const char *type, const char *version, Error *err) {
    auto_free char *action = path_join(type, "read");
    auto_free char *path = str_printf("%s/providers/%s/muster-no-such-name", search->self->group, type);
    auto_rest_reply RestReply reply = { 0 };

    int r = arm_get(search->arm, &(ArmCall){ action, path, version }, &reply, err);
    if (reply.http.status == 404 && str_ends_with(reply.code, "NotFound"))
        return 0;
    if (r >= 0)
        return error_set(err, -EBADMSG, "%s should not exist", path);
    return r == -EACCES ? error_wrap(err, r, "the role must cover the whole resource group") : r;
}

static int check_no_vm_hidden(Search *search, Error *err) {
    int r = check_nothing_hidden(search, COMPUTE "virtualMachines", COMPUTE_VERSION, err);

    return r < 0 ? r : check_nothing_hidden(search, COMPUTE "virtualMachineScaleSets", COMPUTE_VERSION, err);
}

static int run_search(Search *search, int (*gather)(Search *, Error *), Error *err) {
    int r = azure_instance(arm_imds(search->arm), &search->self, err);
    if (r >= 0)
        r = gather(search, err);
    if (r < 0)
        return r;

    if (!search->saw_self)
        return check_no_vm_hidden(search, err) == -EACCES
                   ? -EACCES
                   : error_set(err, -EAGAIN, "Azure's listing does not show this VM, and so may lack others");
    FOR_EACH (listed, search)
        if (listed->vm.state == VM_UNKNOWN && (r = ask_state(search, listed, err)) < 0)
            return r;
    return 0;
}

int azure_look_up(Arm *arm, Vms *vms, Error *err) {
    auto_search Search search = { .arm = arm, .ids = vms };
    bool any = false;

    FOR_EACH (vm, vms) {
        vm->state = str_is_uuid(vm->id) ? VM_ABSENT : VM_UNKNOWN;
        any = any || vm->state == VM_ABSENT;
    }
    if (!any)
        return 0;

    int r = run_search(&search, list_group, err);
    FOR_EACH (vm, vms)
        FOR_EACH (listed, &search)
            if (azure_eq(vm->id, listed->vm.id))
                vm->state = listed->vm.state;
    FOR_EACH (vm, vms)
        if (r >= 0 && vm->state == VM_ABSENT)
            return check_no_vm_hidden(&search, err);
    return r;
}

int azure_discover(Arm *arm, const char *tag, Vms *out, Error *err) {
    auto_search Search search = { .arm = arm, .tag = tag, .wants_addresses = true };

    int r = run_search(&search, tag ? list_group : list_own_set, err);
    if (r < 0)
        return r;
    FOR_EACH (listed, &search)
        if (listed->vm.state == VM_RUNNING && !listed->vm.address[0] && !azure_is_uniform(listed->id)) {
            if (check_nothing_hidden(&search, INTERFACES, NETWORK_VERSION, err) == -EACCES)
                return -EACCES;
            break;
        }
    FOR_EACH (listed, &search)
        *APPEND(out) = listed->vm;
    return 0;
}
