#include "engine/swarm/nodes.h"

#include "base/memory.h"

static json_object *engine_labels(json_object *node) {
    return json_get_object(json_get_object(json_get_object(node, "Description"), "Engine"), "Labels");
}

static void parse_endpoint(const char *text, Endpoint *ret) {
    const char *colon = strrchr(text, ':');
    int bracket = text[0] == '[';

    if (colon && colon - text > 2L * bracket && str_to_u64(colon + 1, &ret->peer_port))
        STR_FORMAT(ret->address, "%.*s", (int) (colon - text) - 2 * bracket, text + bracket);
}

bool docker_parse_node(json_object *object, SwarmNode *ret) {
    json_object *spec = json_get_object(object, "Spec"), *status = json_get_object(object, "Status");
    json_object *manager = json_get_object(object, "ManagerStatus");
    const char *id = json_get_string(object, "ID") ?: "", *state = json_get_string(status, "State");

    *ret = (SwarmNode){
        .state = str_eq(state, "ready")  ? NODE_READY
                 : str_eq(state, "down") ? NODE_DOWN
                                         : NODE_UNKNOWN,
        .registered = !str_empty(json_get_string(json_get_object(object, "Description"), "Hostname")) ||
                      !str_empty(json_get_string(status, "Addr")),
        .wants_manager = str_eq(json_get_string(spec, "Role"), "manager"),
        .in_raft = manager != NULL,
        .reachable = str_eq(json_get_string(manager, "Reachability"), "reachable"),
        .leader = json_get_bool(manager, "Leader"),
        .declared_worker = str_eq(json_get_string(engine_labels(object), LABEL_ROLE), "worker"),
        .labels_copied = str_eq(json_get_string(json_get_object(spec, "Labels"), LABEL_NODE),
                                json_get_string(engine_labels(object), LABEL_NODE)),
    };
    STR_COPY(ret->id, id);
    STR_COPY(ret->version, json_get_string(json_get_object(json_get_object(object, "Description"), "Engine"),
                                           "EngineVersion"));
    STR_COPY(ret->node, json_get_string(engine_labels(object), LABEL_NODE));
    STR_COPY(ret->endpoint.address, json_get_string(status, "Addr"));
    parse_endpoint(json_get_string(manager, "Addr") ?: "", &ret->endpoint);
    return str_only(id, LETTERS DIGITS) && strlen(id) < ID_SIZE;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const SwarmNode *) a)->id, ((const SwarmNode *) b)->id);
}

static int add_node(json_object *object, void *context, Error *err) {
    SwarmNodes *nodes = context;

    if (!docker_parse_node(object, APPEND(nodes)))
        return error_set(err, -EBADMSG, "it lists a node without a valid id");
    return 0;
}

int docker_list_nodes(Docker *docker, SwarmNodes *nodes, Error *err) {
    swarm_nodes_clear(nodes);
    int r = docker_list(docker, "/nodes", add_node, nodes, err);
    if (r < 0) {
        swarm_nodes_clear(nodes);
        return r;
    }
    if (nodes->count == 0)
        return error_set(err, -EBADMSG, "dockerd lists no node");
    qsort(nodes->items, nodes->count, sizeof(SwarmNode), compare_ids);
    return 0;
}

static int read_node(Docker *docker, const char *id, json_object **ret, Error *err) {
    auto_free char *path = str_printf("/nodes/%s", id);

    int r = docker_call(docker, "GET", path, NULL, ret, err);
    if (r >= 0 && !json_get_object(*ret, "Spec"))
        return error_set(err, -EBADMSG, "dockerd describes node %s without a Spec", id);
    return r;
}

/* An update replaces the whole spec. */
static int write_spec(Docker *docker, const char *id, json_object *node, Error *err) {
    unsigned long long version = json_get_u64(json_get_object(node, "Version"), "Index");
    auto_free char *path = str_printf("/nodes/%s/update?version=%llu", id, version);

    return docker_call(docker, "POST", path, json_get_object(node, "Spec"), NULL, err);
}

int docker_set_role(Docker *docker, const char *id, const char *role, Error *err) {
    auto_json json_object *node = NULL;

    int r = read_node(docker, id, &node, err);
    if (r < 0)
        return r;
    json_set_string(json_get_object(node, "Spec"), "Role", role);
    return write_spec(docker, id, node, err);
}

int docker_copy_labels(Docker *docker, const char *id, Error *err) {
    auto_json json_object *node = NULL;

    int r = read_node(docker, id, &node, err);
    if (r < 0 || !engine_labels(node))
        return r;

    json_object *spec = json_get_object(node, "Spec");
    json_object *labels = json_get_object(spec, "Labels") ?: json_set(spec, "Labels", json_new_object());

    /* Only at first sight, so that a node cannot relabel itself, nor undo an operator's change. */
    if (!json_get_string(labels, LABEL_NODE)) {
        json_object_object_foreach (engine_labels(node), name, value) {
            const char *copy = str_after(name, LABEL_OF_USER);
            if (!str_empty(copy) && !json_get_string(labels, copy))
                json_set_string(labels, copy, json_as_string(value) ?: "");
        }
    }
    json_set_string(labels, LABEL_NODE, json_get_string(engine_labels(node), LABEL_NODE) ?: "");
    return write_spec(docker, id, node, err);
}

int docker_delete_node(Docker *docker, const char *id, bool force, Error *err) {
    auto_free char *path = str_printf("/nodes/%s%s", id, force ? "?force=1" : "");

    int r = docker_call(docker, "DELETE", path, NULL, NULL, err);
    return r == -ENOENT ? 0 : r;
}
