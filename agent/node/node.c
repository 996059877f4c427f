#include "node/node.h"

void node_clear(Node *node) {
    free(node->id);
    free(node->platform);
    free(node->platform_address);
    free(node->region);
    free(node->account);
    *node = (Node){ 0 };
}

json_object *node_to_json(const Node *node) {
    json_object *record = json_new_object();

    json_set_u64(record, "format", 1);
    json_set_string(record, "id", node->id);
    json_set_string(record, "platform", node->platform);
    json_set_string(record, "platform_address", node->platform_address);
    json_set_string(record, "region", node->region);
    json_set_string(record, "account", node->account);
    return record;
}

void node_from_json(json_object *record, Node *node) {
    str_replace(&node->id, json_get_string(record, "id"));
    str_replace(&node->platform, json_get_string(record, "platform"));
    str_replace(&node->platform_address, json_get_string(record, "platform_address"));
    str_replace(&node->region, json_get_string(record, "region"));
    str_replace(&node->account, json_get_string(record, "account"));
}

int node_save(const Node *node, const char *runtime_directory, Error *err) {
    auto_free char *path = path_join(runtime_directory, "node.json");
    auto_json json_object *record = node_to_json(node);

    json_set_u64(record, "began", node->began);
    json_set_u64(record, "deadline", node->deadline);
    return json_write_file(path, record, 0644, WRITE_VOLATILE, err);
}

int node_load(const char *runtime_directory, Node *node, Error *err) {
    auto_free char *path = path_join(runtime_directory, "node.json");
    auto_json json_object *record = NULL;

    int r = json_read_file(path, &record, err);
    if (r < 0)
        return r;
    node_from_json(record, node);
    node->began = json_get_u64(record, "began");
    node->deadline = json_get_u64(record, "deadline");
    return 0;
}
