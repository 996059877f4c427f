#include "roster/stamp.h"

char *stamp_directory(const char *data_directory) {
    return path_join(data_directory, "muster");
}

char *stamp_path(const char *data_directory) {
    auto_free char *directory = stamp_directory(data_directory);

    return path_join(directory, "stamp.json");
}

StampOrigin stamp_origin(const Stamp *stamp, const char *node_id, const DiskIdentity *disk) {
    bool comparable = stamp->disk.portable[0] && disk->portable[0];
    bool same_disk = comparable ? str_eq(stamp->disk.portable, disk->portable)
                                : str_eq(stamp->disk.hardware, disk->hardware);

    if (!same_disk)
        return STAMPED_ELSEWHERE;
    if (str_eq(stamp->node, node_id))
        return STAMPED_HERE;

    /* A controller's name for a slot is the same on every VM, and such a disk has no portable id. */
    return comparable || (disk->portable[0] && str_eq(disk->portable, disk->hardware)) ? STAMPED_ON_THIS_DISK
                                                                                       : STAMPED_ELSEWHERE;
}

int stamp_read(Host *host, const char *data_directory, Stamp *ret, Error *err) {
    auto_free char *path = stamp_path(data_directory);
    auto_json json_object *record = NULL;
    Stamp stamp = { 0 };

    int r = host->ops->read_record(host, path, &record, err);
    if (r == -ENOENT) {
        *ret = stamp;
        return 0;
    }
    if (r >= 0)
        r = json_check_format(record, STAMP_FORMAT, path, err);
    if (r < 0)
        return r;

    stamp.present = true;
    stamp.sealed = json_get_bool(record, "sealed");
    STR_COPY(stamp.name, json_get_string(record, "name"));
    STR_COPY(stamp.generation, json_get_string(record, "generation"));
    STR_COPY(stamp.cluster_id, json_get_string(record, "cluster_id"));
    STR_COPY(stamp.member_id, json_get_string(record, "member_id"));
    STR_COPY(stamp.node, json_get_string(record, "node"));
    STR_COPY(stamp.disk.hardware, json_get_string(record, "volume"));
    STR_COPY(stamp.disk.portable, json_get_string(record, "disk"));
    if (!stamp.node[0] || !str_only(stamp.generation, LETTERS DIGITS))
        return error_permanent(err, -EBADMSG, "%s is damaged; remove it, and muster will ask the roster",
                               path);
    *ret = stamp;
    return 0;
}

int stamp_write(Host *host, const char *data_directory, const Stamp *stamp, Error *err) {
    auto_free char *path = stamp_path(data_directory);
    auto_json json_object *record = json_new_object();

    json_set_u64(record, "format", STAMP_FORMAT);
    json_set_bool(record, "sealed", stamp->sealed);
    json_set_string(record, "name", stamp->name);
    json_set_string(record, "generation", stamp->generation);
    json_set_string(record, "cluster_id", stamp->cluster_id);
    json_set_string(record, "member_id", stamp->member_id);
    json_set_string(record, "node", stamp->node);
    json_set_string(record, "volume", stamp->disk.hardware);
    json_set_string(record, "disk", stamp->disk.portable);
    return host->ops->write_record(host, path, record, err);
}
