#include "steps/health/metrics.h"

#include <inttypes.h>

/* A gauge is left out while its fact is null, unless zero is what should then raise the alarm. */
static const struct {
    const char *name, *fact, *help;
    bool zero_if_null;
} gauges[] = {
    { "live", "live", "Whether the local engine runs." },
    { "ready", "ready", "Whether this node is a member with quorum, and is not leaving." },
    { "leader", "leader", "Whether this node leads the cluster." },
    { "voters", "voters", "Voters in the cluster; 0 when this node cannot see them." },
    { "voters_up", "voters_up", "Voters that answer.", .zero_if_null = true },
    { "voters_expected", "size", "Size= in the configuration." },
    { "certificate_expiry_timestamp_seconds", "certificate_expires",
      "When this node's certificate expires." },
    { "ca_expiry_timestamp_seconds", "ca_expires", "When the CA's certificate expires." },
    { "last_snapshot_timestamp_seconds", "last_snapshot",
      "When the newest snapshot that this node knows of was taken; 0 for none.", .zero_if_null = true },
    { "data_set_aside", "set_aside", "Copies of cluster data that lie set aside on this node." },
};

static void set_if_known(json_object *facts, const char *key, time_t value) {
    json_set(facts, key, value > 0 ? json_object_new_int64(value) : NULL);
}

static time_t count_voters_up(const Cluster *cluster) {
    time_t count = 0;

    FOR_EACH (member, &cluster->members)
        count += str_eq(member->role, "voter") && str_eq(member->health, "up");
    return cluster->facts.quorum ? count : 0;
}

static const char *judge_health(const Cluster *cluster, const ClusterTurn *turn) {
    bool short_handed = cluster->facts.voter && cluster->view.voters < cluster->engine->config->cluster.size;

    if (!turn->ready)
        return "unavailable";
    return !turn->whole || short_handed || cluster->view.alarm || cluster->vitals.renewal_problem.text[0]
               ? "degraded"
               : "healthy";
}

void metrics_add_facts(json_object *facts, const Cluster *cluster, const ClusterTurn *turn) {
    const Vitals *vitals = &cluster->vitals;
    const char *problem = vitals->renewal_problem.text;

    json_set_string(facts, "health", judge_health(cluster, turn));
    json_set_string(facts, "alarm", cluster->view.alarm);
    json_set_bool(facts, "live", cluster->view.running);
    json_set_bool(facts, "leader", cluster->facts.leads);
    set_if_known(facts, "voters_up", count_voters_up(cluster));
    set_if_known(facts, "certificate_expires", vitals->expiry.certificate);
    set_if_known(facts, "ca_expires", vitals->expiry.authority);
    json_set_string(facts, "certificate_problem", problem[0] ? problem : NULL);
    set_if_known(facts, "last_snapshot", vitals->last_snapshot);
    json_set_u64(facts, "set_aside", vitals->set_aside);
}

void metrics_add_ages(json_object *facts, time_t now) {
    time_t expiry = (time_t) json_get_u64(facts, "certificate_expires");
    time_t snapshot = (time_t) json_get_u64(facts, "last_snapshot");

    if (!facts)
        return;
    json_set(facts, "certificate_seconds_left", expiry ? json_object_new_int64(expiry - now) : NULL);
    json_set(facts, "snapshot_age_seconds", snapshot ? json_object_new_int64(MAX(now - snapshot, 0)) : NULL);
}

static void add_gauge(Buffer *text, const char *name, const char *labels, const char *help, int64_t value) {
    buffer_printf(text, "# HELP muster_%s %s\n# TYPE muster_%s gauge\nmuster_%s%s %" PRId64 "\n", name, help,
                  name, name, labels, value);
}

char *metrics_format(json_object *facts, time_t now) {
    auto_buffer Buffer text = { 0 };

    add_gauge(&text, "build_info", "{version=\"" MUSTER_VERSION "\"}", "The version of muster.", 1);
    if (!facts)
        return buffer_take(&text);

    /* The configuration allows nothing in these that would need escaping. */
    auto_free char *labels =
        str_printf("{type=\"%s\",name=\"%s\",role=\"%s\"}", json_get_string(facts, "type"),
                   json_get_string(facts, "name"), json_get_string(facts, "role"));
    add_gauge(&text, "cluster_info", labels, "The cluster that this node is configured for.", 1);
    add_gauge(&text, "last_look_timestamp_seconds", "", "When the cluster loop saw what is reported here.",
              now);
    add_gauge(&text, "healthy", "", "Whether muster status calls this node's health healthy.",
              str_eq(json_get_string(facts, "health"), "healthy"));
    for (size_t i = 0; i < ELEMENTS(gauges); i++) {
        json_object *value = json_object_object_get(facts, gauges[i].fact);
        if (value || gauges[i].zero_if_null)
            add_gauge(&text, gauges[i].name, "", gauges[i].help, json_object_get_int64(value));
    }
    return buffer_take(&text);
}
