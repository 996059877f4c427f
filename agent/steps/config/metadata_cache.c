#include "steps/config/metadata_cache.h"

#include "node/machine.h"

enum {
    CACHE_FORMAT = 1
};

/* Most boots find it unchanged, and are spared the fsync. */
static int write_if_changed(const char *path, const char *text, size_t size, Error *err) {
    auto_buffer Buffer old = { 0 };

    if (file_read(path, size, &old, err) >= 0 && old.size == size && memcmp(old.data, text, size) == 0)
        return 0;
    return file_write(path, text, size, 0600, WRITE_DURABLE, err);
}

int metadata_cache_save(const Paths *paths, const Node *node, const Source *user_data, Error *err) {
    auto_free char *text_path = path_join(paths->state, "user-data");
    auto_free char *record_path = path_join(paths->state, "node.json");
    auto_json json_object *record = node_to_json(node);
    auto_free char *machine = NULL;

    /* The record last: it is what vouches for the text. */
    int r = machine_identity(&machine, err);
    if (r >= 0)
        r = write_if_changed(text_path, user_data ? buffer_text(&user_data->text) : "",
                             user_data ? user_data->text.size : 0, err);
    if (r < 0)
        return r;

    json_set_string(record, "machine", machine);
    const char *text = json_pretty(record);
    return write_if_changed(record_path, text, strlen(text), err);
}

bool metadata_cache_load(const Paths *paths, Node *node, Buffer *user_data) {
    auto_free char *text_path = path_join(paths->state, "user-data");
    auto_free char *record_path = path_join(paths->state, "node.json");
    auto_json json_object *record = NULL;
    auto_free char *machine = NULL;
    Error ignored;

    if (json_read_file(record_path, &record, &ignored) < 0 ||
        json_check_format(record, CACHE_FORMAT, record_path, &ignored) < 0 ||
        machine_identity(&machine, &ignored) < 0 || !str_eq(json_get_string(record, "machine"), machine) ||
        !str_eq(json_get_string(record, "platform"), node->platform) ||
        file_read(text_path, SOURCE_SIZE_MAX, user_data, &ignored) < 0)
        return false;
    node_from_json(record, node);
    return true;
}
