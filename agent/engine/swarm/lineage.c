#include "engine/swarm/lineage.h"

#include "roster/stamp.h"

int swarm_read_note(const char *directory, json_object **ret, Error *err) {
    auto_free char *path = path_join(directory, SWARM_NOTE_FILE);

    int r = json_read_file(path, ret, err);
    if (r == -ENOENT)
        *ret = json_new_object();
    return r == -ENOENT ? 0 : r < 0 ? r : json_check_format(*ret, 1, path, err);
}

int swarm_write_note(const char *directory, json_object *note, Error *err) {
    auto_free char *path = path_join(directory, SWARM_NOTE_FILE);

    json_set_u64(note, "format", 1);
    return json_write_file(path, note, 0600, WRITE_DURABLE, err);
}

int swarm_note_id(const char *directory, const char *cluster_id, Error *err) {
    auto_json json_object *note = json_new_object();

    json_set_string(note, "cluster_id", cluster_id);
    return swarm_write_note(directory, note, err);
}

int swarm_qualify_id(const Swarm *swarm, const char *directory, char cluster_id[ID_SIZE], Error *err) {
    auto_json json_object *note = NULL;
    Stamp stamp = { 0 };

    int r = swarm_read_note(directory, &note, err);
    const char *noted = json_get_string(note, "cluster_id");
    if (r >= 0 && !noted && str_eq(directory, swarm->directory))
        r = stamp_read(swarm->base.host, swarm->config->data_directory, &stamp, err);
    if (r >= 0 && swarm_id_matches(noted ?: stamp.cluster_id, cluster_id))
        str_copy(cluster_id, ID_SIZE, noted ?: stamp.cluster_id);
    return MIN(r, 0);
}
