#include "roster/snapshot_record.h"

#include "roster/document.h"
#include "store/backends.h"

#define RECORDS "snapshots/clusters"
#define SECRETS "secrets/snapshots"

enum {
    FORMAT = 1
};

static int fetch(Store *store, const char *directory, const char *cluster_id, json_object **ret,
                 char **ret_version, Error *err) {
    auto_free char *key = str_printf("%s/%s.json", directory, cluster_id);

    if (!store_key_is_valid(key))
        return STORE_ABSENT;

    int r = document_read(store, key, ret, ret_version, err);
    if (r != STORE_FOUND)
        return r;
    r = json_check_format(*ret, FORMAT, key, err);
    return r < 0 ? r : STORE_FOUND;
}

static int try_to_put(Store *store, const char *directory, const char *cluster_id, json_object *document,
                      Error *err) {
    auto_free char *key = str_printf("%s/%s.json", directory, cluster_id);
    auto_json json_object *stored = NULL;
    auto_free char *version = NULL;

    int r = fetch(store, directory, cluster_id, &stored, &version, err);
    if (r < 0 && (r != -EBADMSG || !version))
        return r;
    if (json_object_equal(stored, document))
        return 0;

    const char *text = json_pretty(document);
    r = store->ops->put(store, key, text, strlen(text), version, err);
    return r == STORE_CONFLICT ? error_set(err, -EBUSY, "another voter is writing %s", key) : MIN(r, 0);
}

static int put(Store *store, const char *directory, const char *cluster_id, json_object *document,
               Error *err) {
    unsigned tries = 0;
    int r;

    json_set_u64(document, "format", FORMAT);
    do
        r = try_to_put(store, directory, cluster_id, document, err);
    while (r == -EBUSY && store_pause_for_retry(&tries, r, err));
    return r;
}

void snapshot_record_clear(SnapshotRecord *record) {
    strlist_clear(&record->continues);
    free(record->newest);
    *record = (SnapshotRecord){ 0 };
}

int snapshot_record_read(Store *store, const char *cluster_id, SnapshotRecord *ret, Error *err) {
    auto_json json_object *document = NULL;
    auto_free char *version = NULL;

    int r = fetch(store, RECORDS, cluster_id, &document, &version, err);
    if (r != STORE_FOUND)
        return r == -EBADMSG ? 0 : r;
    JSON_FOR_EACH (id, json_get_array(document, "continues"))
        strlist_add(&ret->continues, json_as_string(id) ?: "");
    ret->newest = str_dup(json_get_string(document, "newest"));
    ret->index = json_get_u64(document, "index");
    ret->current_at = (time_t) json_get_u64(document, "current_at");
    ret->verified_at = (time_t) json_get_u64(document, "verified_at");
    return 0;
}

int snapshot_record_write(Store *store, const char *cluster_id, const SnapshotRecord *record, Error *err) {
    auto_json json_object *document = json_new_object();

    json_set(document, "continues", json_from_strlist(&record->continues));
    json_set_string(document, "newest", record->newest);
    json_set_u64(document, "index", record->index);
    json_set_u64(document, "current_at", (uint64_t) record->current_at);
    json_set_u64(document, "verified_at", (uint64_t) record->verified_at);
    return put(store, RECORDS, cluster_id, document, err);
}

int snapshot_secrets_read(Store *store, const char *cluster_id, json_object **ret, Error *err) {
    auto_free char *version = NULL;

    return fetch(store, SECRETS, cluster_id, ret, &version, err);
}

int snapshot_secrets_write(Store *store, const char *cluster_id, json_object *document, Error *err) {
    return put(store, SECRETS, cluster_id, document, err);
}
