/* Every call that muster makes to a cloud. The input's first line is "PLATFORM PART"; canned replies follow.
 */
#include "canned.h"
#include "fuzz.h"

#include "base/memory.h"
#include "cloud/cloud.h"
#include "signal/signal.h"
#include "store/store.h"

typedef struct Scene {
    const char *platform;
    const char *sections; /* beside [Node] */
    const char *node_id, *region, *store, *device;
} Scene;

static const Scene scenes[] = {
    { "aws",
      "[Cluster]\nType=etcd\nName=prod\nTerminationHook=end\n"
      "[Signal a]\nType=cloudformation\n[Signal b]\nType=lifecycle-hook\nHook=launch\n"
      "[Signal c]\nType=wait-condition\nURL=http://127.0.0.1:1/handle\n"
      "[Signal d]\nType=webhook\nURL=http://127.0.0.1:1/hook\n",
      "i-0123abcd", "eu-west-1", "s3://bucket/prod", "aws:tag:cluster=prod" },
    { "gce", "[Signal]\nType=gce\n", "1", "7/r1", "gs://bucket/prod", "gce:tag:cluster=prod" },
    { "azure", "[Signal]\nType=azure\n", "00000000-0000-0000-0000-000000000001", "westeurope/0",
      "azblob://acme/muster/prod", "azure:tag:cluster=prod" },
    { "hetzner", "[Hetzner]\nTokenFile=/proc/sys/kernel/ostype\n", "1", "eu-central", NULL,
      "hetzner:tag:cluster=prod" },
    { "openstack", "[Signal]\nType=heat\nURL=http://127.0.0.1:1/handle\nToken=t\n", "a" },
};

typedef struct Call {
    const Scene *scene;
    const Config *config;
    const CloudOps *cloud;
    const Node *node;
} Call;

static void ask_metadata(const Call *call, Error *err) {
    auto_buffer Buffer user_data = { 0 };
    auto_node Node node = { 0 };

    if (explained(call->cloud->identify(call->config, &node, err), err) >= 0)
        REQUIRE(!str_empty(node.id));
    (void) explained(call->cloud->user_data(call->config, &user_data, err), err);
    if (call->cloud->in_warm_pool)
        (void) explained(call->cloud->in_warm_pool(call->config, false, err), err);
}

static void ask_fleet(const Call *call, Error *err) {
    const FleetOps *ops = call->cloud->fleet;
    auto_vms Vms vms = { 0 };

    if (!ops)
        return;
    Fleet *fleet = ops->open(call->config, call->node);
    Vm *own = APPEND(&vms);
    STR_COPY(own->id, call->node->id);
    (void) explained(ops->look_up(fleet, &vms, err), err);
    (void) explained(ops->discover(fleet, NULL, &vms, err), err);
    (void) explained(ops->discover(fleet, "cluster=prod", &vms, err), err);
    (void) explained(fleet_notice(fleet, err), err);
    (void) explained(fleet_hold(fleet, err), err);
    (void) explained(fleet_release(fleet, err), err);
    ops->close(fleet);
}

static void ask_disks(const Call *call, Error *err) {
    const AttachOps *ops = call->cloud->attach;
    auto_cloud_disks CloudDisks disks = { 0 };

    if (!ops)
        return;
    DiskService *service = ops->open(call->config, call->node);
    if (explained(ops->list(service, call->scene->device, &disks, err), err) >= 0 && disks.count > 0) {
        (void) explained(ops->attach(service, &disks.items[0], err), err);
        (void) explained(ops->detach(service, &disks.items[0], err), err);
    }
    ops->close(service);
}

static void ask_store(const Call *call, Error *err) {
    auto_store Store *store = NULL;
    auto_buffer Buffer body = { 0 };
    auto_free char *version = NULL;

    if (!call->scene->store)
        return;
    REQUIRE(store_open(call->scene->store, call->config, call->node, &store, err) >= 0);
    /* Without a version, the next write would not be conditional on what was read. */
    if (explained(store->ops->get(store, "roster.json", &body, &version, err), err) == STORE_FOUND)
        REQUIRE(!str_empty(version));
    (void) explained(store->ops->put(store, "roster.json", "{}", 2, version, err), err);

    auto_strlist StrList names = { 0 };
    (void) explained(store_list(store, "snapshots", &names, err), err);
    (void) explained(store_remove(store, "snapshots/a", err), err);
}

static void send_signals(const Call *call, Error *err) {
    const Verdict verdict = { .node = call->node->id, .success = true, .reason = call->node->id };

    FOR_EACH (signal, &call->config->signals) {
        Sender sender;
        Usec pause = 0;

        REQUIRE(sender_open(signal, call->config, call->node, &sender, err) >= 0);
        if (sender.ops->hold)
            (void) explained(sender.ops->hold(&sender, &pause, err), err);
        (void) explained(sender.ops->send(&sender, &verdict, err), err);
        if (sender.ops->asks_again)
            (void) explained(sender.ops->asks_again(&sender, err), err);
        sender_close(&sender);
    }
}

static const struct {
    const char *name;
    void (*run)(const Call *call, Error *err);
} parts[] = {
    { "metadata", ask_metadata }, { "fleet", ask_fleet },      { "disks", ask_disks },
    { "store", ask_store },       { "signals", send_signals },
};

static void play(const Scene *scene, const char *part) {
    static Config *configs[ELEMENTS(scenes)];
    auto_node Node node = { .id = str_dup(scene->node_id),
                            .platform = str_dup(scene->platform),
                            .region = str_dup(scene->region) };
    auto_free char *sections = str_printf("[Node]\nPlatform=%s\n%s", scene->platform, scene->sections);
    Config **config = &configs[scene - scenes];

    *config = *config ?: canned_config(sections);
    for (size_t i = 0; i < ELEMENTS(parts); i++)
        if (str_eq(part, parts[i].name))
            parts[i].run(&(Call){ scene, *config, cloud_select(*config), &node }, &(Error){ 0 });
}

void fuzz_cloud(const char *data, size_t size) {
    auto_free char *head = str_ndup(data, MIN(size, 32));
    auto_strlist StrList words = { 0 };

    strlist_split(&words, head, " \n");
    canned_replies_set(data, size);
    for (size_t i = 0; words.count >= 2 && i < ELEMENTS(scenes); i++)
        if (str_eq(words.items[0], scenes[i].platform))
            play(&scenes[i], words.items[1]);
}
