#include "steps/health/metrics.h"

#include <inttypes.h>

static void add_labelled(Buffer *text, const char *name, const char *labels, uint64_t value,
                         const char *help) {
    buffer_printf(text, "# HELP muster_%s %s\n# TYPE muster_%s gauge\nmuster_%s%s %" PRIu64 "\n", name, help,
                  name, name, labels, value);
}

static void add(Buffer *text, const char *name, uint64_t value, const char *help) {
    add_labelled(text, name, "", value, help);
}

char *metrics_format(const ClusterStatus *status, time_t now) {
    auto_buffer Buffer text = { 0 };

    add_labelled(&text, "build_info", "{version=\"" MUSTER_VERSION "\"}", 1, "The version of muster.");
    if (!status)
        return buffer_take(&text);

    /* The configuration allows nothing in these that would need escaping. */
    auto_free char *labels =
        str_printf("{type=\"%s\",name=\"%s\",role=\"%s\"}", status->type, status->name, status->role);
    add_labelled(&text, "cluster_info", labels, 1, "The cluster that this node is configured for.");
    add(&text, "last_look_timestamp_seconds", (uint64_t) now,
        "When the cluster loop saw what is reported here.");
    add(&text, "healthy", status->health == HEALTH_HEALTHY,
        "Whether muster status calls this node's health healthy.");
    add(&text, "live", status->live, "Whether the local engine runs.");
    add(&text, "ready", status->ready, "Whether this node is a member with quorum, and is not leaving.");
    add(&text, "leader", status->leader, "Whether this node leads the cluster.");
    add(&text, "voters", status->voters, "Voters in the cluster; 0 when this node cannot see them.");
    add(&text, "voters_up", status->voters_up, "Voters that answer.");
    add(&text, "voters_expected", status->size, "Size= in the configuration.");
    add(&text, "alarm", status->alarm != NULL, "Whether the cluster refuses writes under an alarm.");
    add(&text, "turn_held", status->turn_holder != NULL, "Whether a voter holds the turn.");
    if (status->certificate_expires)
        add(&text, "certificate_expiry_timestamp_seconds", status->certificate_expires,
            "When this node's certificate expires.");
    if (status->ca_expires)
        add(&text, "ca_expiry_timestamp_seconds", status->ca_expires, "When the CA's certificate expires.");
    add(&text, "last_snapshot_timestamp_seconds", status->last_snapshot,
        "When the newest snapshot that this node knows of last held all the data; 0 for none.");
    add(&text, "last_verified_snapshot_timestamp_seconds", status->last_verified_snapshot,
        "When a snapshot was last seen to restore; 0 for never.");
    add(&text, "data_set_aside", status->set_aside,
        "Copies of cluster data that lie set aside on this node.");
    return buffer_take(&text);
}
