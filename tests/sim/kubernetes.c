/* Kubernetes, on top of the model of etcd. A control plane's daemon is its etcd, and a worker's its kubelet.
 * A CA is a random word, and a certificate is the word of the CA that issued it. */
#include "engine/kubernetes/kubernetes.h"
#include "base/memory.h"
#include "base/random.h"
#include "engine/etcd/api.h"
#include "engine/kubernetes/api.h"
#include "engine/kubernetes/documents.h"
#include "engine/kubernetes/keys.h"
#include "engine/kubernetes/relay.h"
#include "engine/kubernetes/setup.h"
#include "engine/kubernetes/tools.h"
#include "engine/secrets.h"
#include "events.h"
#include "faults.h"
#include "files.h"
#include "machine.h"
#include "raft.h"

#define TIMEOUT (5 * SECOND)
#define MANIFEST KUBERNETES_DIRECTORY "/manifests/kube-apiserver.yaml"
#define AUTHORITY KUBERNETES_PKI "/ca.crt"

typedef struct NodeObject {
    Machine *machine;
    Seat *seat; /* a worker's, which the shared checks look at */
    json_object *object;
    bool has_pod;
} NodeObject;

/* What one etcd holds. */
typedef struct Objects {
    const char *authority, *record;
    uint64_t record_revision, revision;
    Usec applied; /* when the record first said that the cluster-wide phases are done */
    bool has_token;
    NodeObject *items;
    size_t count;
} Objects;

static Objects *objects_of(Group *group) {
    return group->objects = group->objects ?: NEW(Objects);
}

static NodeObject *find_node(const Objects *objects, const char *name) {
    FOR_EACH (node, objects)
        if (str_eq(node->machine->id, name))
            return node;
    return NULL;
}

static void revise(Objects *objects, NodeObject *node, const char *path) {
    auto_free char *number = str_printf("%u", (unsigned) ++objects->revision);

    json_set_text_at(node->object, path, number);
}

static bool listens(Machine *machine) {
    return !machine->worker && machine->second_runs && file_text(machine, MANIFEST);
}

/* NULL unless its API server works. */
static Objects *served_by(Machine *machine) {
    const Seat *seat = machine->daemon.seat;
    Objects *objects =
        listens(machine) && seat && seat->in_touch && seat->votes ? objects_of(seat->group) : NULL;

    return objects && str_eq(objects->authority, file_text(machine, AUTHORITY)) ? objects : NULL;
}

/* Whom its kubelet reaches. The relay takes the first that accepts a connection. */
static Machine *server_of(Machine *machine) {
    const char *servers = file_text(machine, DATA_DIRECTORY "/muster/api-servers");

    if (!machine->worker)
        return machine;
    for (const char *line = servers; machine->second_runs && !str_empty(line);
         line = strchr(line, '\n') + 1) {
        Machine *server = world.holders[address_parse(line)];
        if (server && machines_connect(machine, server) && listens(server))
            return server;
    }
    return NULL;
}

static Objects *reached_by(Machine *machine) {
    Machine *server = server_of(machine);

    return server ? served_by(server) : NULL;
}

static bool has_certificate(Machine *machine, const Objects *objects) {
    return str_eq(file_text(machine, machine->worker ? KUBELET_CERTIFICATE : AUTHORITY), objects->authority);
}

static bool kubelet_reports(Machine *machine, const Objects *objects) {
    return machine->on && machine->frozen_until <= world.now && machine->has_registered &&
           (!machine->worker || machine->daemon.seat) && reached_by(machine) == objects &&
           has_certificate(machine, objects);
}

static void take_seat(Machine *worker, NodeObject *node, const Machine *server) {
    Seat *before = worker->disk->data.seat;

    if (before && before->disk == worker->disk)
        before->disk = NULL;
    node->seat = node->seat ?: group_add(server->daemon.seat->group, 0, NULL);
    node->seat->registered = true;
    daemon_unload(worker);
    daemon_store(worker, node->seat);
    worker->disk->data.known_peers = address_bit(server->address);
    daemon_load(worker);

    /* After a restore the kubelet may return before muster has heard of it, and written its note anew. */
    node->seat->disowned =
        !str_eq(json_get_string(file_of(worker, DATA_DIRECTORY "/worker.json")->record, "cluster_id"),
                node->seat->group->id);
}

/* It registers once for each start. */
static bool advance_kubelet(Machine *machine) {
    Objects *objects =
        machine->worker && machine->daemon.phase == DAEMON_STOPPED ? NULL : reached_by(machine);

    if (!objects)
        return false;
    if (machine->worker && objects->has_token &&
        str_eq(file_text(machine, BOOTSTRAP_KUBECONFIG), objects->authority))
        file_put_text(machine, KUBELET_CERTIFICATE, objects->authority);
    if (!has_certificate(machine, objects))
        return false;
    if (machine->worker ? machine->daemon.seat != NULL : machine->has_registered) {
        uint64_t known = machine->disk->data.known_peers;
        machine->disk->data.known_peers |= machine->worker ? address_bit(server_of(machine)->address) : 0;
        return machine->worker && !machine->daemon.seat->in_touch && !machine->daemon.seat->removed &&
               known != machine->disk->data.known_peers;
    }

    NodeObject *node = find_node(objects, machine->id);
    if (!node) {
        trace(machine, "registers its Node");
        node = APPEND(objects);
        *node = (NodeObject){ machine, .object = json_new_object(), .has_pod = true };
        json_set_text_at(node->object, "metadata name", machine->id);
        revise(objects, node, "metadata uid");
        revise(objects, node, "metadata resourceVersion");
    }
    if (machine->worker)
        take_seat(machine, node, server_of(machine));
    return machine->has_registered = true;
}

static bool advance(Machine *machine) {
    return (!machine->worker && etcd_model.advance(machine)) || advance_kubelet(machine);
}

/* The programs. */

SEAM int authority_create(UNUSED const char *cluster_name, KeyPair *ret, UNUSED Error *err) {
    *ret = (KeyPair){ random_token(), random_token() };
    return 0;
}

SEAM char *public_key_of(const char *key) {
    return str_dup(key);
}

SEAM int certificate_keep_fresh(UNUSED const KeyPair *authority, UNUSED const CertificateOrder *order,
                                UNUSED const CertificateFiles *files, UNUSED bool key_in_use,
                                UNUSED Error *err) {
    return 0;
}

SEAM bool setup_has_old_certificates(UNUSED Kubernetes *k) {
    return false;
}

SEAM Expiry certificate_files_expiry(UNUSED const CertificateFiles *files) {
    return (Expiry){ 0 };
}

/* The date is no use here. */
SEAM Token kubernetes_token(UNUSED json_object *of_voters, UNUSED time_t when) {
    return (Token){ .id = "token", .secret = "secret" };
}

SEAM int kubeadm_read_version(Version *ret, UNUSED Error *err) {
    *ret = version_parse("1.34.0");
    return 0;
}

static int run_cluster_wide_phases(Machine *machine, Error *err) {
    const Objects *objects = served_by(machine);

    if (objects && objects->applied && objects->applied < world.current->turn_began)
        violation("P2", "%s runs the cluster-wide phases again", machine->id);
    return objects ? 0 : error_set(err, -EIO, "kubeadm failed: no API server");
}

static void run_local_phases(Machine *machine) {
    const Seat *seat = machine->daemon.seat ?: machine->disk->data.seat;
    Objects *objects = seat ? objects_of(seat->group) : NULL;
    const char *authority = file_text(machine, AUTHORITY);

    if (objects && !objects->authority)
        objects->authority = str_dup(authority);
    if (!authority || (objects && !str_eq(objects->authority, authority)))
        violation("P1", "%s sets its API server up with a CA that is not the cluster's", machine->id);
    file_put_text(machine, MANIFEST,
                  file_text(machine, KUBERNETES_PATCHES "/kube-apiserver-muster+merge.json"));
    machine->has_registered = false;
}

SEAM int kubeadm_run(const Kubernetes *k, const StrList *arguments, UNUSED json_object *documents,
                     Error *err) {
    auto_json json_object *secrets = NULL;
    int r = 0;

    fault_point();
    process_sleep(draw_between(0, SECOND));
    if (strlist_has(arguments, "--skip-token-print"))
        r = run_cluster_wide_phases(this_machine(), err);
    else if (!strlist_has(arguments, "join") && !strlist_has(arguments, "preflight"))
        run_local_phases(this_machine());
    else if (!k->is_control_plane &&
             (r = engine_secrets_read(&k->etcd.base, &kubernetes_secrets_kind, &secrets, err)) >= 0)
        file_put_text(this_machine(), BOOTSTRAP_KUBECONFIG, json_get_string(secrets, "kubernetes_ca"));
    file_touch(this_machine(), KUBELET_DIRECTORY "/config.yaml");
    world_changed();
    fault_point();
    return r;
}

/* muster's own key in etcd. */

SEAM int etcd_read_key(Etcd *etcd, const Endpoint *voter, UNUSED const char *key, char **ret_value,
                       uint64_t *ret_revision, Error *err) {
    int r = etcd_flush_log(etcd, voter, err);
    if (r < 0)
        return r;

    const Objects *objects = objects_of(world.holders[address_parse(voter->address)]->daemon.seat->group);
    *ret_value = str_dup(objects->record);
    *ret_revision = objects->record_revision;
    return network_reply(TIMEOUT, 0);
}

static int serve_swap(const Call *call, Error *err) {
    const Seat *seat = call->to->daemon.seat;

    if (!seat || !seat->in_touch)
        return error_set(err, -EAGAIN, "no leader");

    Objects *objects = objects_of(seat->group);
    if (objects->record_revision != call->number)
        return 0;
    objects->record = call->payload;
    objects->record_revision++;
    if (strstr(objects->record, "settings"))
        objects->applied = objects->applied ?: world.now;
    return 0;
}

SEAM int etcd_swap_key(UNUSED Etcd *etcd, UNUSED const char *key, const char *value, uint64_t revision,
                       Error *err) {
    return network_change((Call){ "kv/txn", serve_swap, this_machine(), TIMEOUT, 10 * SECOND,
                                  .number = revision, .payload = str_dup(value) },
                          err);
}

/* The API server. */

static int not_found(Error *err) {
    return error_set(err, -ENOENT, "not found");
}

static int not_ready(Error *err) {
    return error_set(err, -EREMOTE, "the API server is not ready");
}

static int find_subject(const Call *call, Objects **objects, NodeObject **ret, Error *err) {
    *objects = served_by(call->to);
    *ret = *objects ? find_node(*objects, call->subject) : NULL;
    return *ret ? 0 : *objects ? not_found(err) : not_ready(err);
}

static void merge(json_object *target, json_object *patch) {
    json_object_object_foreach (patch, key, value)
        if (!value)
            json_object_object_del(target, key);
        else if (json_object_is_type(value, json_type_object))
            merge(json_get_object(target, key) ?: json_set(target, key, json_new_object()), value);
        else
            json_set(target, key, json_object_get(value));
}

static int serve_patch(const Call *call, Error *err) {
    Objects *objects = NULL;
    NodeObject *node = NULL;

    int r = find_subject(call, &objects, &node, err);
    if (r < 0)
        return r;
    merge(node->object, (json_object *) call->payload);
    revise(objects, node, "metadata resourceVersion");
    return 0;
}

static int serve_delete(const Call *call, Error *err) {
    Objects *objects = NULL;
    NodeObject *node = NULL;

    int r = find_subject(call, &objects, &node, err);
    if (r < 0)
        return r;
    if (!str_eq(json_get_text_at((json_object *) call->payload, "preconditions resourceVersion"),
                json_get_text_at(node->object, "metadata resourceVersion")))
        return error_set(err, -EEXIST, "the object has been modified");
    if (!node->machine->terminated && !node->machine->has_left)
        violation("P4", "%s deletes the Node of %s, which is neither gone nor leaving", call->from->id,
                  call->subject);
    if (node->seat)
        seat_remove(node->seat, call);
    *node = objects->items[--objects->count];
    return 0;
}

static int serve_eviction(const Call *call, Error *err) {
    Objects *objects = NULL;
    NodeObject *node = NULL;

    int r = find_subject(call, &objects, &node, err);
    if (r >= 0 && !one_in(3))
        return error_set(err, -EBUSY, "it would violate a disruption budget");
    if (r >= 0)
        node->has_pod = false;
    return r;
}

static int serve_token(const Call *call, Error *err) {
    Objects *objects = served_by(call->to);

    if (!objects)
        return not_ready(err);
    objects->has_token = true;
    world_changed();
    return 0;
}

static int change(Machine *server, const char *method, const char *path, json_object *body, Error *err) {
    Call call = { method, .to = server, TIMEOUT, 10 * SECOND, .payload = json_object_get(body) };

    call.removes = str_eq(method, "DELETE");
    call.serve = call.removes                       ? serve_delete
                 : str_eq(method, "PATCH")          ? serve_patch
                 : str_ends_with(path, "/eviction") ? serve_eviction
                                                    : serve_token;
    STR_COPY(call.subject, str_after(path, "/api/v1/nodes/") ?: this_machine()->id);
    return network_change(call, err);
}

static json_object *describe_node(const Objects *objects, const NodeObject *node) {
    json_object *copy = json_copy(node->object), *conditions = json_new_array();
    json_object *ready = json_append(conditions, json_new_object());

    json_set_string(ready, "type", "Ready");
    json_set_string(ready, "status", kubelet_reports(node->machine, objects) ? "True" : "Unknown");
    json_set_at(copy, "status conditions", conditions);
    return copy;
}

/* NULL for what is not there. */
static json_object *get(const Objects *objects, const char *path) {
    Machine *machine = this_machine();
    const NodeObject *own = find_node(objects, machine->id);
    auto_json json_object *answer = json_new_object();

    if (str_after(path, "/api/v1/nodes/"))
        return own ? json_copy(own->object) : NULL;
    if (str_after(path, "/api/v1/nodes?")) {
        json_object *items = json_set(answer, "items", json_new_array());
        FOR_EACH (node, objects)
            json_append(items, describe_node(objects, node));
    } else if (str_after(path, "/api/v1/pods?")) {
        if (own && own->has_pod)
            json_append(json_set(answer, "items", json_new_array()), json_new_object());
    } else if (strstr(path, "/leases/") && kubelet_reports(machine, objects)) {
        json_set_text_at(answer, "spec renewTime",
                         "2038-01-20T00:00:00Z"); /* later than any simulated date */
    } else if (strstr(path, "/kube-system/pods/")) {
        const char *manifest = file_text(machine, MANIFEST);
        json_object_put(TAKE(answer));
        (void) json_parse(manifest, strlen(manifest), &answer, &(Error){ 0 });
        json_set_at(answer, "status containerStatuses", json_new_array());
        json_set_bool(json_append(json_get_at(answer, "status containerStatuses"), json_new_object()),
                      "ready", true);
    } else if (!str_eq(path, "/readyz"))
        return NULL;
    return TAKE(answer);
}

static int dial(const char *address, Machine **ret, Error *err) {
    int r = network_ask(TIMEOUT, err);
    if (r < 0)
        return r;

    *ret = str_eq(address, KUBERNETES_LOCAL_ADDRESS) ? server_of(this_machine())
                                                     : world.holders[address_parse(address)];
    if (!*ret || !machines_connect(this_machine(), *ret) || !listens(*ret))
        return error_set(err, -ECONNREFUSED, "no API server accepts the connection");
    return served_by(*ret) ? 0 : not_ready(err);
}

SEAM int kubernetes_call(UNUSED Kubernetes *k, const char *method, const char *path, json_object *body,
                         json_object **ret, Error *err) {
    Machine *machine = this_machine(), *server = NULL;

    if (advance_kubelet(machine))
        world_changed();
    if (machine->worker && !file_text(machine, KUBELET_CERTIFICATE))
        return error_set(err, -EACCES, "there is no certificate");

    int r = dial(KUBERNETES_LOCAL_ADDRESS, &server, err);
    if (r < 0)
        return r;
    if (!has_certificate(machine, served_by(server)))
        return error_set(err, -EPROTO, "the API server has another CA");
    if (!str_eq(method, "GET"))
        return change(server, method, path, body, err);

    auto_json json_object *answer = get(served_by(server), path);
    r = answer ? 0 : not_found(err);
    if (ret)
        *ret = TAKE(answer);
    return network_reply(TIMEOUT, r);
}

SEAM int kubernetes_get_as_newcomer(UNUSED Kubernetes *k, json_object *secrets, const char *address,
                                    UNUSED const char *path, json_object **ret, Error *err) {
    Machine *server = NULL;

    int r = dial(address, &server, err);
    if (r < 0)
        return r;
    if (!str_eq(json_get_string(secrets, "kubernetes_ca"), served_by(server)->authority))
        return error_set(err, -EPROTO, "the API server has another CA");
    if (!served_by(server)->has_token)
        return error_set(err, -EACCES, "unauthorized");
    if (ret)
        json_set_string(*ret = json_new_object(), "gitVersion", "v1.34.0");
    return network_reply(TIMEOUT, 0);
}

/* The promises that are particular to it. */

static void check_ready(Machine *machine, Group *group) {
    const Objects *objects = objects_of(group);

    if (!find_node(objects, machine->id) && !machine->has_left)
        violation("P5", "%s is ready without a Node", machine->id);
    if (!machine->worker && !objects->applied)
        violation("P5", "%s is ready before the cluster-wide phases are done", machine->id);
}

static bool is_tidy(Group *group, Error *why) {
    const Objects *objects = objects_of(group);

    FOR_EACH (machine, &world.machines)
        if (!(*machine)->terminated && (*machine)->records[PROCESS_CLUSTER].state == STEP_DONE &&
            !(find_node(objects, (*machine)->id) && kubelet_reports(*machine, objects)))
            return error_set(why, false, "%s is ready, but has no Node or no API server", (*machine)->id);
    FOR_EACH (node, objects)
        if (node->machine->terminated && json_get_at(node->object, "metadata annotations muster/node"))
            return error_set(why, false, "the Node of %s is left over", node->machine->id);
    return true;
}

const Model kubernetes_model = {
    .engine = &kubernetes_engine,
    .settings = "[Etcd]\nTLS=off\nDataDirectory=" DATA_DIRECTORY "\n[Kubernetes]\nDrainDeadline=10s",
    .second_units = { KUBELET_UNIT, RELAY_UNIT },
    .advance = advance,
    .check_ready = check_ready,
    .is_tidy = is_tidy,
};
