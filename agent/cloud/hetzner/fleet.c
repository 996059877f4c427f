#include "cloud/hetzner/fleet.h"

#include "base/memory.h"
#include "cloud/hetzner/api.h"
#include "cloud/hetzner/metadata.h"
#include "node/address.h"

/* Each is a request of its own, since only that proves a server absent. Callers name the voters first. */
enum {
    SERVERS_PER_LOOK = 20
};

typedef struct HetznerFleet {
    Fleet fleet;
    Hetzner *api;
} HetznerFleet;

static Hetzner *api_of(Fleet *fleet) {
    return ((HetznerFleet *) fleet)->api;
}

static Fleet *open_fleet(const Config *config, const Node *node) {
    HetznerFleet *self = NEW(HetznerFleet);

    *self = (HetznerFleet){ { &fleet_hetzner, node->account }, hetzner_new(config) };
    return &self->fleet;
}

static void close_fleet(Fleet *fleet) {
    hetzner_free(api_of(fleet));
    free(fleet);
}

/* Peers are sought in the private network that Address= picks, or else in this server's first. */
static HetznerId own_network(const Hetzner *api) {
    json_object *networks = json_get_array(api->own, "private_net");
    const char *setting = api->config->node.address;
    auto_network Network interfaces = { 0 };
    ChosenAddress own;
    Error ignored;

    if (setting && network_read(&interfaces, &ignored) >= 0 &&
        address_choose(&interfaces, setting, NULL, &own, &ignored) >= 0)
        JSON_FOR_EACH (network, networks)
            if (str_eq(json_get_string(network, "ip"), own.text))
                return hetzner_id_at(network, "network");
    return hetzner_id_at(json_first(networks), "network");
}

/* A state that is new to us may be a running one. */
static Vm read_server(json_object *server, const char *network_id) {
    const char *status = json_get_string(server, "status");
    Vm vm = { .state = str_eq(status, "deleting")          ? VM_ENDING
                       : STR_IN(status, "off", "stopping") ? VM_STOPPED
                                                           : VM_RUNNING };

    STR_COPY(vm.id, hetzner_id_at(server, "id").text);
    JSON_FOR_EACH (network, json_get_array(server, "private_net")) {
        const char *address = json_get_string(network, "ip") ?: "";
        if (str_eq(hetzner_id_at(network, "network").text, network_id) && address_is_literal(address))
            STR_COPY(vm.address, address);
    }
    return vm;
}

static int read_servers(Hetzner *api, Vms *vms, Error *err) {
    const HetznerId network = own_network(api);
    size_t asked = 0;

    FOR_EACH (vm, vms) {
        auto_json json_object *server = NULL;

        vm->state = VM_UNKNOWN;
        if (!hetzner_is_id(vm->id) || asked++ >= SERVERS_PER_LOOK)
            continue;

        int r = hetzner_get(api, "server", vm->id, &server, err);
        if (r < 0)
            return r;
        if (server)
            *vm = read_server(server, network.text);
        else
            vm->state = VM_ABSENT;
    }
    return 0;
}

static int look_up(Fleet *fleet, Vms *vms, Error *err) {
    int r = hetzner_begin(api_of(fleet), err);

    return r < 0 ? r : read_servers(api_of(fleet), vms, err);
}

static int discover_group(Hetzner *api, Vms *members, Error *err) {
    json_object *group = json_get_object(api->own, "placement_group");

    if (!group)
        return error_permanent(
            err, -ESRCH, "this server is in no placement group; list addresses or tag:KEY=VALUE instead");
    JSON_FOR_EACH (id, json_get_array(group, "servers")) {
        Vm *vm = APPEND(members);
        STR_COPY(vm->id, hetzner_id(id).text);
    }
    if (members->count > SERVERS_PER_LOOK)
        return error_permanent(err, -E2BIG, "the placement group has over %d servers; use tag:KEY=VALUE",
                               SERVERS_PER_LOOK);
    FOR_EACH (vm, members)
        if (str_eq(vm->id, api->own_id))
            return read_servers(api, members, err);
    return error_set(err, -EAGAIN, "its placement group does not list this server yet");
}

static const char *network_zone(json_object *server) {
    return json_get_string(json_get_object(server, "location"), "network_zone");
}

static int discover_labelled(Hetzner *api, const char *label, Vms *labelled, Error *err) {
    auto_json json_object *servers = json_new_array();
    const HetznerId network = own_network(api);

    int r = hetzner_list(api, "server", label, servers, err);
    JSON_FOR_EACH (server, servers)
        if (str_eq(network_zone(server), network_zone(api->own)))
            *APPEND(labelled) = read_server(server, network.text);
    return r;
}

static int discover(Fleet *fleet, const char *label, Vms *out, Error *err) {
    Hetzner *api = api_of(fleet);

    int r = hetzner_begin(api, err);
    if (r < 0)
        return r;
    return label ? discover_labelled(api, label, out, err) : discover_group(api, out, err);
}

const FleetOps fleet_hetzner = {
    .open = open_fleet,
    .close = close_fleet,
    .look_up = look_up,
    .discover = discover,
};
