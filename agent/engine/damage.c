#include "engine/damage.h"

#include "base/log.h"

int damage_note(const Host *host, const char *member_id, const char *words, Error *err) {
    auto_free char *path = path_join(host->runtime_directory, DAMAGE_FILE);
    auto_json json_object *record = json_new_object();

    if (damage_is_noted(host, member_id))
        return 0;
    log_warning("the data of member %s is damaged: %s", member_id, words);
    json_set_string(record, "member_id", member_id);
    return json_write_file(path, record, 0644, WRITE_VOLATILE, err);
}

bool damage_is_noted(const Host *host, const char *member_id) {
    auto_free char *path = path_join(host->runtime_directory, DAMAGE_FILE);
    auto_json json_object *record = NULL;

    return member_id[0] && json_read_file(path, &record, &(Error){ 0 }) >= 0 &&
           str_eq(json_get_string(record, "member_id"), member_id);
}

void damage_forget(const Host *host) {
    auto_free char *path = path_join(host->runtime_directory, DAMAGE_FILE);

    (void) file_remove(path, &(Error){ 0 });
}
