#include "steps/cluster/status.h"

typedef enum {
    TEXT,
    FLAG,
    NUMBER,
    NUMBER_OR_NULL
} FieldType;

#define FIELD(type, name)                                                                                    \
    { #name, type, offsetof(ClusterStatus, name) }

static const struct {
    const char *key;
    FieldType type;
    size_t offset;
} fields[] = {
    FIELD(TEXT, type),
    FIELD(TEXT, name),
    FIELD(TEXT, role),
    FIELD(TEXT, address),
    FIELD(TEXT, cluster_id),
    FIELD(TEXT, member_id),
    FIELD(NUMBER, voters),
    FIELD(NUMBER, size),
    { "new", FLAG, offsetof(ClusterStatus, is_new) },
    FIELD(FLAG, ready),
    FIELD(FLAG, was_ready),
    FIELD(FLAG, whole),
    FIELD(TEXT, concern),
    FIELD(TEXT, alarm),
    FIELD(TEXT, turn_holder),
    FIELD(TEXT, turn_purpose),
    FIELD(TEXT, turn),
    FIELD(FLAG, live),
    FIELD(FLAG, leader),
    FIELD(NUMBER_OR_NULL, voters_up),
    FIELD(NUMBER_OR_NULL, certificate_expires),
    FIELD(NUMBER_OR_NULL, ca_expires),
    FIELD(TEXT, certificate_problem),
    FIELD(NUMBER_OR_NULL, last_snapshot),
    FIELD(NUMBER_OR_NULL, last_verified_snapshot),
    FIELD(TEXT, snapshot_problem),
    FIELD(NUMBER, set_aside),
};

static const char *const health_names[] = { "unavailable", "degraded", "healthy" };
static const char *const departure_names[] = { NULL, "leaving", "last-voter", "left" };

json_object *cluster_status_to_json(const ClusterStatus *status) {
    json_object *facts = json_new_object();

    for (size_t i = 0; i < ELEMENTS(fields); i++) {
        const void *value = (const char *) status + fields[i].offset;
        if (fields[i].type == TEXT)
            json_set_string(facts, fields[i].key, *(const char *const *) value);
        else if (fields[i].type == FLAG)
            json_set_bool(facts, fields[i].key, *(const bool *) value);
        else if (fields[i].type == NUMBER || *(const uint64_t *) value > 0)
            json_set_u64(facts, fields[i].key, *(const uint64_t *) value);
        else
            json_set(facts, fields[i].key, NULL);
    }
    json_set_string(facts, "departure", departure_names[status->departure]);
    json_set_string(facts, "health", health_names[status->health]);
    return facts;
}

static size_t index_of(const char *name, const char *const *names, size_t count) {
    while (--count > 0 && !str_eq(name, names[count]))
        continue;
    return count;
}

ClusterStatus cluster_status_from_json(json_object *facts) {
    ClusterStatus status = {
        .health = index_of(json_get_string(facts, "health"), health_names, ELEMENTS(health_names)),
        .departure =
            index_of(json_get_string(facts, "departure"), departure_names, ELEMENTS(departure_names)),
    };

    for (size_t i = 0; i < ELEMENTS(fields); i++) {
        void *value = (char *) &status + fields[i].offset;
        if (fields[i].type == TEXT)
            *(const char **) value = json_get_string(facts, fields[i].key);
        else if (fields[i].type == FLAG)
            *(bool *) value = json_get_bool(facts, fields[i].key);
        else
            *(uint64_t *) value = json_get_u64(facts, fields[i].key);
    }
    return status;
}

void cluster_status_add_ages(json_object *facts, time_t now) {
    ClusterStatus status = cluster_status_from_json(facts);
    time_t expiry = (time_t) status.certificate_expires, snapshot = (time_t) status.last_snapshot;

    if (!facts)
        return;
    json_set(facts, "certificate_seconds_left", expiry ? json_object_new_int64(expiry - now) : NULL);
    json_set(facts, "snapshot_age_seconds", snapshot ? json_object_new_int64(MAX(now - snapshot, 0)) : NULL);
}
