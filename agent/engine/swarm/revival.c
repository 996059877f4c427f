#include "engine/swarm/revival.h"

#include <inttypes.h>

#include "base/erase.h"
#include "base/log.h"
#include "engine/swarm/address.h"
#include "engine/swarm/daemon.h"
#include "engine/swarm/disk.h"
#include "engine/swarm/heartbeat.h"
#include "engine/swarm/keys.h"
#include "engine/swarm/labels.h"
#include "engine/swarm/lineage.h"
#include "engine/swarm/log.h"

/* For a restart or an election, which another try would interrupt. */
#define PATIENCE (2 * MINUTE)

#define NO_PROTOCOL "muster-keeps-the-settings"

int swarm_assign_restored(Engine *engine, const char *state_directory, const Roster *claim, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_json json_object *note = json_new_object();
    EngineData restored, present;
    SwarmAddresses addresses;
    SwarmLog log;

    int r = swarm_require_daemon(swarm, err);
    if (r >= 0)
        r = swarm_ensure_labels(swarm, err);
    if (r >= 0)
        r = swarm_choose_addresses(swarm, &addresses, err);
    if (r >= 0)
        r = swarm_read_identity(state_directory, &restored, err);
    if (r >= 0)
        r = swarm_log_read(state_directory, &log, err);
    if (r >= 0)
        r = swarm_read_identity(swarm->directory, &present, err);
    if (r < 0)
        return r;
    if (present.present || swarm->local.state != LOCAL_INACTIVE)
        return error_set(err, -EAGAIN, "waiting for dockerd to be in no swarm");

    auto_free char *id = str_printf("%s.%.8s", restored.cluster_id, claim->generation);
    auto_free char *raft_id = str_printf("%" PRIx64, log.raft_id);
    json_set_string(note, "cluster_id", id);
    json_set_string(note, "raft_id", raft_id);
    swarm->joining.not_before = 0;
    r = swarm_write_note(state_directory, note, err);
    if (r >= 0)
        r = swarm_save_addresses(state_directory, addresses.advertise, addresses.listen, addresses.local,
                                 err);
    return r < 0 ? r : erase_tree(swarm->directory, err);
}

static int hold_off(Swarm *swarm, const char *reason, Error *err) {
    swarm_forget_state(swarm);
    error_write(&swarm->joining.outcome, false, "%s", reason);
    swarm->joining.not_before = swarm_now(swarm) + PATIENCE;
    return attempt_due(swarm, &swarm->joining, err);
}

/* dockerd reads a swarm's data only when it starts. */
static int load_data(Swarm *swarm, Error *err) {
    Host *host = swarm->base.host;

    if (!host->under_systemd)
        return error_set(err, -EAGAIN, "restart dockerd, so that it reads the restored data");
    log_info("restarting dockerd, so that it reads the restored data");
    swarm->told_to_stop = docker_pid(&swarm->docker);

    int r = host->ops->restart(host, DOCKER_UNIT, err);
    return r < 0 ? attempt_ended(swarm, &swarm->joining, r, err)
                 : hold_off(swarm, "waiting for dockerd to read the restored data", err);
}

/* Afterwards dockerd applies the request's spec. Even an empty one turns autolock off, and replaces a CA that
 * has ever been rotated. So the request has one that dockerd refuses at just that point. */
static int force_new_cluster(Swarm *swarm, Error *err) {
    auto_json json_object *request = json_new_object();
    json_object *ca = json_set(json_set(request, "Spec", json_new_object()), "CAConfig", json_new_object());

    json_set_string(json_append(json_set(ca, "ExternalCAs", json_new_array()), json_new_object()), "Protocol",
                    NO_PROTOCOL);
    json_set_bool(request, "ForceNewCluster", true);
    int r = swarm_describe_self(swarm, request, err);
    if (r >= 0)
        r = docker_begin(&swarm->docker, "/swarm/init", request, err);
    if (r < 0)
        return attempt_ended(swarm, &swarm->joining, r, err);
    log_info("making this node the restored swarm's only manager");
    return hold_off(swarm, "waiting for the restored manager to lead", err);
}

int swarm_revive(Swarm *swarm, Error *err) {
    Error refusal = { 0 };

    int r = docker_collect(&swarm->docker, &refusal);
    if (r == -EALREADY)
        return error_set(err, -EINPROGRESS, "waiting for the restored manager to lead");
    if (r < 0 && r != -ETIMEDOUT && !strstr(refusal.text, NO_PROTOCOL))
        (void) attempt_ended(swarm, &swarm->joining, r, &refusal);
    if (swarm->told_to_stop && swarm->told_to_stop != docker_pid(&swarm->docker))
        swarm->joining.not_before = swarm->told_to_stop = 0;

    swarm->compacted_from = 0;
    if (swarm->local.state == LOCAL_LOCKED)
        return swarm_unlock(swarm, err);
    if ((r = attempt_due(swarm, &swarm->joining, err)) < 0)
        return r;
    if (swarm->local.state == LOCAL_INACTIVE)
        return load_data(swarm, err);

    /* dockerd locks the key again only once it has a leader. */
    auto_buffer Buffer key = { 0 };
    return swarm->local.manager && swarm_read_key(swarm->directory, NULL, &key, err) >= 0
               ? force_new_cluster(swarm, err)
               : error_set(err, -EAGAIN, "%s", swarm->view.detail);
}

static int set_raft_spec(Swarm *swarm, json_object *cluster, json_object *raft, Error *err) {
    json_object *spec = json_get_object(cluster, "Spec");
    auto_free char *path = str_printf("/swarm/update?version=%" PRIu64,
                                      json_get_u64(json_get_object(cluster, "Version"), "Index"));

    json_set(spec, "Raft", json_object_get(raft));
    return docker_call(&swarm->docker, "POST", path, spec, NULL, err);
}

/* A manager that replays its log takes its own address from the oldest entry, and a new one would dial every
 * lost manager on the way. So Raft is made to replace the log with a snapshot, and then gets its settings
 * back. */
static int compact_log(Swarm *swarm, json_object *note, const SwarmLog *log, Error *err) {
    auto_json json_object *cluster = NULL;

    int r = docker_call(&swarm->docker, "GET", "/swarm", NULL, &cluster, err);
    json_object *raft = json_get_object(json_get_object(cluster, "Spec"), "Raft");
    if (r < 0 || !raft)
        return r < 0 ? r : error_set(err, -EBADMSG, "dockerd gives no spec of the swarm");
    if (!json_get_object(note, "raft")) {
        json_set(note, "raft", json_copy(raft));
        if ((r = swarm_write_note(swarm->directory, note, err)) < 0)
            return r;
    }

    json_object *original = json_get_object(note, "raft");
    swarm->compacted_from = swarm->compacted_from ?: log->last + 1;
    if (log->first >= swarm->compacted_from)
        return json_object_equal(raft, original) ? 0 : set_raft_spec(swarm, cluster, original, err);

    json_set_u64(raft, "SnapshotInterval", 1);
    json_set_u64(raft, "LogEntriesForSlowFollowers", 1);
    return set_raft_spec(swarm, cluster, raft, err)
               ?: error_set(err, -EAGAIN, "waiting for Raft to compact the restored log");
}

int swarm_finish_restore(Engine *engine, Error *err) {
    Swarm *swarm = as_swarm(engine);
    const SwarmNode *mine = swarm_nodes_find(&swarm->nodes, swarm->data.member_id);
    auto_json json_object *note = NULL;
    SwarmLog log;

    if (swarm->view.voters > 1)
        return swarm_revive(swarm, err) ?: error_set(err, -EAGAIN, "dropping the lost swarm's managers");
    if (docker_collect(&swarm->docker, err) == -EALREADY)
        return error_set(err, -EINPROGRESS, "waiting for the restored manager to lead");

    int r = swarm_read_note(swarm->directory, &note, err);
    if (r >= 0)
        r = swarm_log_read(swarm->directory, &log, err);
    if (r < 0)
        return r;

    /* dockerd erases its log if an old manager says that it was removed, and may then begin an empty one. */
    if (!mine || log.raft_id != strtoull(json_get_string(note, "raft_id") ?: "", NULL, 16))
        return error_permanent(
            err, -ENOENT,
            "dockerd no longer has the restored data; switch the old managers off, and run "
            "docker swarm leave --force and muster restore");

    /* Or no other node could reach it. */
    if (!str_eq(mine->endpoint.address, engine->self.address) ||
        mine->endpoint.peer_port != engine->self.peer_port) {
        swarm->compacted_from = 0;
        auto_strlist StrList keys = { 0 };
        return swarm_ask_unlock_key(swarm, &keys, err) ?: swarm_update_own_address(swarm, &keys, err)
                   ?: error_set(err, -EAGAIN, "telling Raft this manager's new address");
    }

    /* They would hold up every promotion, and this revokes their certificates. */
    FOR_EACH (node, &swarm->nodes)
        if (r >= 0 && node != mine && node->wants_manager)
            r = docker_delete_node(&swarm->docker, node->id, true, err);
    return r < 0 ? r : compact_log(swarm, note, &log, err);
}
