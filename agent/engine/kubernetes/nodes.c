#include "engine/kubernetes/nodes.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "config/value.h"
#include "engine/kubernetes/api.h"

#define ANNOTATION "metadata annotations muster/"
#define PAGE "/api/v1/nodes?limit=100"

enum {
    NAME_SIZE_MAX = 63, /* of a label's value, and the name becomes one */
    NODES_MAX = 10000
};

void node_name_for(const char *node_id, char ret[ID_SIZE]) {
    auto_free char *name = str_lower(str_dup(node_id));
    auto_free char *digest = sha256_hex(node_id, strlen(node_id));
    size_t size = strlen(name);

    for (size_t i = 0; i < size; i++) {
        bool is_inside = i > 0 && i + 1 < size;
        bool is_valid_dot =
            name[i] == '.' && is_inside && !strchr(".-", name[i - 1]) && !strchr("._-", name[i + 1]);
        if (!strchr(LOWER_CASE DIGITS, name[i]) && !is_valid_dot)
            name[i] = is_inside ? '-' : 'x';
    }
    if (str_eq(name, node_id) && size <= NAME_SIZE_MAX)
        str_copy(ret, ID_SIZE, name);
    else
        str_format(ret, ID_SIZE, "%.*s-%.8s", size > 54 && name[53] == '.' ? 53 : 54, name, digest);
}

static int patch_own(Kubernetes *k, json_object *patch, Error *err) {
    auto_free char *path = str_printf("/api/v1/nodes/%s", k->name);

    return kubernetes_call(k, "PATCH", path, patch, NULL, err);
}

/* A VM can be looked up only from its own region, and found absent only from its own account. */
static json_object *own_annotations(const Kubernetes *k) {
    const Engine *engine = &k->etcd.base;
    json_object *annotations = json_new_object();

    json_set_string(annotations, "muster/node", engine->node_id);
    json_set_string(annotations, "muster/site", engine->site[0] ? engine->site : NULL);
    json_set_string(annotations, "muster/account", engine->site[0] ? engine->fleet->account : NULL);
    json_set_string(annotations, "muster/settings",
                    k->is_control_plane ? json_get_string(k->setup, "settings") : NULL);
    json_set_string(annotations, "muster/cordoned", NULL);
    json_set_string(annotations, "muster/left", NULL);
    return annotations;
}

NodeState node_read_own(Kubernetes *k, Error *err) {
    auto_free char *path = str_printf("/api/v1/nodes/%s", k->name);
    auto_json json_object *wanted = own_annotations(k);

    json_object_put(TAKE(k->own_node));
    int r = kubernetes_call(k, "GET", path, NULL, &k->own_node, err);
    k->server_fails = r == -EREMOTE || r == -ETIMEDOUT;
    if (r < 0)
        return r == -ENOENT ? NODE_ABSENT : r == -EACCES ? NODE_FORBIDDEN : NODE_NOT_READ;

    json_object_object_foreach (wanted, key, value)
        if (!str_eq(json_as_string(value),
                    json_get_string(json_get_at(k->own_node, "metadata annotations"), key)))
            return NODE_UNMARKED;
    return NODE_MARKED;
}

int node_mark(Kubernetes *k, Error *err) {
    auto_json json_object *patch = json_new_object();

    json_set_at(patch, "metadata annotations", own_annotations(k));
    if (json_get_at(k->own_node, ANNOTATION "cordoned"))
        json_set_at(patch, "spec unschedulable", NULL);

    /* Once, so that a label which an operator removes stays removed. */
    if (k->is_control_plane && !json_get_at(k->own_node, ANNOTATION "node")) {
        json_set_text_at(patch, "metadata labels node-role.kubernetes.io/control-plane", "");
        json_set_text_at(patch, "metadata labels node.kubernetes.io/exclude-from-external-load-balancers",
                         "");
    }
    return patch_own(k, patch, err);
}

/* A cordon of the operator's is not noted, so muster never lifts it. */
int node_mark_draining(Kubernetes *k, Error *err) {
    auto_json json_object *patch = json_new_object();

    json_set_text_at(patch, ANNOTATION "cordoned", "true");
    json_set_bool(json_set(patch, "spec", json_new_object()), "unschedulable", true);
    return json_get_bool(json_get_object(k->own_node, "spec"), "unschedulable") ? 0
                                                                                : patch_own(k, patch, err);
}

int node_mark_left(Kubernetes *k, Error *err) {
    auto_json json_object *patch = json_new_object();

    json_set_text_at(patch, ANNOTATION "left", "true");
    return patch_own(k, patch, err);
}

/* A Node without a network plug-in is not ready either, but its kubelet says so. */
static MemberHealth health_of(json_object *node) {
    JSON_FOR_EACH (condition, json_get_at(node, "status conditions"))
        if (str_eq(json_get_string(condition, "type"), "Ready"))
            return str_eq(json_get_string(condition, "status"), "Unknown") ? MEMBER_DOWN : MEMBER_UP;
    return MEMBER_UNKNOWN;
}

static void describe(const Engine *engine, json_object *node, ListedNode *ret) {
    const char *account = json_get_text_at(node, ANNOTATION "account");
    Member *member = &ret->member;

    STR_COPY(ret->uid, json_get_text_at(node, "metadata uid"));
    STR_COPY(ret->revision, json_get_text_at(node, "metadata resourceVersion"));
    STR_COPY(ret->owner, json_get_text_at(node, ANNOTATION "node"));
    STR_COPY(ret->settings, json_get_text_at(node, ANNOTATION "settings"));
    ret->has_left = json_get_at(node, ANNOTATION "left") != NULL;

    STR_COPY(member->id, json_get_text_at(node, "metadata name"));
    STR_COPY(member->version, str_after(json_get_text_at(node, "status nodeInfo kubeletVersion"), "v"));
    STR_COPY(member->endpoint.address,
             json_get_string(json_first(json_get_at(node, "status addresses")), "address"));
    member->role = ROLE_WORKER;
    member->health = health_of(node);
    if (engine->site[0] && str_eq(json_get_text_at(node, ANNOTATION "site"), engine->site) &&
        name_is_valid(ret->owner)) {
        STR_COPY(member->node, ret->owner);
        member->is_in_account = account && str_eq(account, engine->fleet->account);
    }
}

int nodes_list(Kubernetes *k, Error *err) {
    CLEANUP(listed_nodes_clear) ListedNodes nodes = { 0 };

    for (auto_free char *path = str_dup(PAGE); path;) {
        auto_json json_object *page = NULL;

        int r = nodes.count > NODES_MAX
                    ? error_set(err, -EFBIG, "the cluster has more than %d Nodes", NODES_MAX)
                    : kubernetes_call(k, "GET", path, NULL, &page, err);
        if (r < 0)
            return r;
        JSON_FOR_EACH (node, json_get_array(page, "items"))
            describe(&k->etcd.base, node, APPEND(&nodes));

        auto_free char *next = percent_encode(json_get_text_at(page, "metadata continue") ?: "", "");
        free(path);
        path = next[0] ? str_printf(PAGE "&continue=%s", next) : NULL;
    }
    listed_nodes_clear(&k->nodes);
    k->nodes = (ListedNodes){ TAKE(nodes.items), nodes.count };
    return 0;
}

int node_delete(Kubernetes *k, ListedNode *node, Error *err) {
    auto_free char *name = percent_encode(node->member.id, "");
    auto_free char *path = str_printf("/api/v1/nodes/%s", name);
    auto_json json_object *options = json_new_object();

    json_set_text_at(options, "preconditions uid", node->uid);
    json_set_text_at(options, "preconditions resourceVersion", node->revision);

    /* Whatever comes of it, the next try waits for the next listing, so that other duties get their turn. */
    *node = k->nodes.items[--k->nodes.count];

    int r = kubernetes_call(k, "DELETE", path, options, NULL, err);
    return r == -ENOENT ? 0 : r;
}
