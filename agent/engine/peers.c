#include "engine/peers.h"

#include "base/log.h"
#include "base/memory.h"
#include "cloud/cloud.h"
#include "engine/probes.h"
#include "io/dns.h"
#include "node/address.h"

#define SHORTEST_PAUSE (200 * MSEC)
#define LONGEST_PAUSE (10 * SECOND)

enum {
    DNS_NAME_MAX = 253,
    DNS_LABEL_MAX = 63,
    TAG_KEY_MAX = 128,
    TAG_VALUE_MAX = 256
};

bool peer_parse(const char *text, Endpoint *ret) {
    auto_free char *copy = str_dup(text);
    char *host = copy, *colon = address_is_literal(text) ? NULL : strrchr(copy, ':');

    if (colon && !str_ends_with(copy, "]")) {
        *colon = '\0';
        if (!str_to_u64(colon + 1, &ret->peer_port) || ret->peer_port == 0 || ret->peer_port > UINT16_MAX)
            return false;
    }
    if (host[0] == '[' && str_ends_with(host, "]")) {
        host[strlen(host) - 1] = '\0';
        host++;
    }

    /* A name needs a dot, which keeps single words free to mean something else. */
    bool is_name = str_only(host, LETTERS DIGITS ".-") && !str_only(host, DIGITS ".") && strchr(host, '.');
    if (strlen(host) >= ADDRESS_SIZE || (!is_name && !address_is_literal(host)))
        return false;
    STR_COPY(ret->address, host);
    return true;
}

static bool is_dns_name(const char *name) {
    if (!str_only(name, LETTERS DIGITS ".-_") || strlen(name) > DNS_NAME_MAX || !strchr(name, '.') ||
        address_is_literal(name))
        return false;
    for (size_t size; *name; name += size + (name[size] == '.')) {
        size = strcspn(name, ".");
        if (size == 0 || size > DNS_LABEL_MAX)
            return false;
    }
    return true;
}

static bool needs_fleet(const char *item) {
    return str_eq(item, "group") || str_after(item, "tag:");
}

/* What the item should have been, or NULL if it is. */
static const char *find_fault(const char *item) {
    const char *host = str_after(item, "dns:"), *service = str_after(item, "srv:");
    const char *tag = str_after(item, "tag:"), *equals = strchr(item, '=');
    Endpoint parsed = { 0 };

    if (host)
        return peer_parse(host, &parsed) && is_dns_name(parsed.address)
                   ? NULL
                   : "dns: and a full host name, with an optional :port";
    if (service)
        return is_dns_name(service) ? NULL
                                    : "srv: and a full name, such as srv:_etcd-server._tcp.example.net";
    if (tag)
        return equals && equals > tag && equals - tag <= TAG_KEY_MAX && equals[1] &&
                       strlen(equals + 1) <= TAG_VALUE_MAX
                   ? NULL
                   : "tag:KEY=VALUE, with a key of at most 128 bytes and a value of at most 256";
    return str_eq(item, "group") || str_eq(item, "none") || peer_parse(item, &parsed)
               ? NULL
               : "an IP address or a full host name, with an optional :port; or dns:NAME, srv:NAME, group, "
                 "tag:KEY=VALUE or none";
}

int peers_check_config(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;

    if (strlist_has(&cluster->peers, "none") && cluster->peers.count > 1)
        return section_error(cluster->source, "Peers", err, "Peers=none cannot be combined with other peers");
    if (strlist_has(&cluster->peers, "none") && str_eq(cluster->store, "none"))
        return section_error(cluster->source, "Peers", err, "with Store=none, Peers= must list every voter");
    FOR_EACH (item, &cluster->peers) {
        const char *expected = find_fault(*item);
        if (expected)
            return section_error(cluster->source, "Peers", err, "Peers=: %.300s is not %s", *item, expected);
        if (needs_fleet(*item) && !str_eq(config->node.platform, "auto") && !cloud_select(config)->fleet)
            return section_error(cluster->source, "Peers", err,
                                 "Peers=: %s needs a cloud that lists VMs, but Platform= is %s", *item,
                                 config->node.platform);
    }
    if (cluster->resolver && !dns_resolver_is_valid(cluster->resolver))
        return section_error(cluster->source, "Resolver", err,
                             "Resolver=: expected an IPv4 address, with an optional :port");
    return 0;
}

static void add_peer(Endpoints *peers, Endpoint ports, const char *address) {
    STR_COPY(ports.address, address);
    *APPEND(peers) = ports;
}

/* This node's own family first: it may have no route to a dual-stack peer's other address. */
static int add_addresses(const Engine *engine, const char *host_and_port, Endpoints *peers, Error *err) {
    const char *resolver = engine->config->cluster.resolver;
    bool on_ipv6 = strchr(engine->self.address, ':');
    auto_strlist StrList addresses = { 0 };
    Endpoint named = engine->self;

    if (!peer_parse(host_and_port, &named))
        return error_set(err, -EINVAL, "%s is no host name and port", host_and_port);

    int r = dns_look_up(resolver, named.address, on_ipv6 ? DNS_IPV6 : DNS_IPV4, &addresses, err);
    if (r >= 0 && addresses.count == 0)
        r = dns_look_up(resolver, named.address, on_ipv6 ? DNS_IPV4 : DNS_IPV6, &addresses, err);
    if (addresses.count == 0)
        STR_FORMAT(peers->left_out, "%s has no address", named.address);
    FOR_EACH (address, &addresses)
        add_peer(peers, named, *address);
    return r;
}

static int add_service(const Engine *engine, const char *name, Endpoints *peers, Error *err) {
    auto_strlist StrList targets = { 0 };

    int r = dns_look_up(engine->config->cluster.resolver, name, DNS_SERVICE, &targets, err);
    if (targets.count == 0)
        STR_FORMAT(peers->left_out, "%s has no record", name);
    for (size_t i = 0; r >= 0 && i < targets.count; i++)
        r = add_addresses(engine, targets.items[i], peers, err);
    return r;
}

static int add_vms(const Engine *engine, const char *selector, Endpoints *peers, Error *err) {
    auto_vms Vms vms = { 0 };

    if (!engine->fleet || !engine->fleet->ops->discover)
        return error_permanent(err, -EOPNOTSUPP, "this machine is on no cloud that lists VMs");

    int r = engine->fleet->ops->discover(engine->fleet, str_after(selector, "tag:"), &vms, err);
    if (r < 0)
        return r;
    FOR_EACH (vm, &vms) {
        if (vm->state == VM_STOPPED)
            STR_FORMAT(peers->left_out, "%s is stopped", vm->id);
        if (vm->state != VM_RUNNING || str_eq(vm->id, engine->node_id))
            continue;
        if (!vm->address[0])
            return error_set(err, -EAGAIN, "%s has no address yet", vm->id);
        add_peer(peers, engine->self, vm->address);
    }
    return 0;
}

static int add_item(const Engine *engine, const char *item, Endpoints *peers, Error *err) {
    const char *host = str_after(item, "dns:"), *service = str_after(item, "srv:");
    Endpoint listed = engine->self;

    if (str_eq(item, "none"))
        return 0;
    if (host)
        return add_addresses(engine, host, peers, err);
    if (service)
        return add_service(engine, service, peers, err);
    if (needs_fleet(item))
        return add_vms(engine, item, peers, err);
    if (!peer_parse(item, &listed))
        return error_permanent(err, -EINVAL, "not an address");
    *APPEND(peers) = listed;
    return 0;
}

/* A lone node has no Store=, and Store=none demands Peers=. */
static bool defaults_to_group(const Engine *engine) {
    const ClusterConfig *cluster = &engine->config->cluster;

    return cluster->peers.count == 0 && cluster->store && engine->fleet && engine->fleet->ops->discover;
}

static int add_default_group(const Engine *engine, Endpoints *out, Error *err) {
    int r = add_vms(engine, "group", out, err);

    if (r == -EACCES || r == -ENOKEY || r == -EOPNOTSUPP)
        log_info("not asking this VM's group whether it has a cluster already: %s", err->text);
    else if (r < 0 && r != -ESRCH)
        return error_set(err, r, "listing this VM's group: %s", err->text);
    return 0;
}

int peers_list(const Engine *engine, Endpoints *out, Error *err) {
    if (defaults_to_group(engine))
        return add_default_group(engine, out, err);
    FOR_EACH (item, &engine->config->cluster.peers) {
        int r = add_item(engine, *item, out, err);
        if (r < 0)
            return error_set(err, r, "Peers=%s: %s", *item, err->text);
    }
    return 0;
}

static PeerAnswer ask_all(Engine *engine, const Endpoint *excused, Error *why) {
    auto_endpoints Endpoints peers = { 0 };

    if (peers_list(engine, &peers, why) < 0)
        return PEER_UNCLEAR;
    for (size_t next = 0; next < peers.count;) {
        Sighting some[PROBES_AT_ONCE];
        size_t count = 0;
        for (; next < peers.count && count < ELEMENTS(some); next++)
            if (!endpoint_equal(&peers.items[next], &engine->self) &&
                !endpoint_equal(&peers.items[next], excused))
                some[count++] = (Sighting){ peers.items[next] };
        engine_probe_all(engine, some, count);
        for (size_t i = 0; i < count; i++)
            if (some[i].view.answer != PEER_NO_CLUSTER)
                return error_set(why, some[i].view.answer, "%s", some[i].view.detail);
    }
    return PEER_NO_CLUSTER;
}

PeerAnswer peers_ask(Engine *engine, PeerMemory *memory, Error *why) {
    Clock *clock = &engine->host->clock;

    if (clock->now(clock) >= memory->until) {
        memory->answer = ask_all(engine, &memory->excused, &memory->why);
        if (memory->answer == PEER_NO_CLUSTER) {
            *memory = (PeerMemory){ 0 };
            return PEER_NO_CLUSTER;
        }
        if (defaults_to_group(engine))
            error_write(&memory->why, false, "%.700s (this VM's group is asked unless you set Peers=none)",
                        memory->why.text);

        memory->pause = MIN(MAX(2 * memory->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
        memory->until = clock->now(clock) + memory->pause - clock->random(clock) % (memory->pause / 2);
    }
    *why = memory->why;
    return memory->answer;
}
