#include "backups.h"

#include <inttypes.h>

#include "base/memory.h"
#include "cluster/operator.h"
#include "engine/restore.h"
#include "faults.h"
#include "files.h"
#include "maintenance/snapshot_schedule.h"
#include "network.h"
#include "raft.h"
#include "store.h"

/* No real descriptor has this number. */
#define LOCK_DESCRIPTOR INT32_MAX

int __wrap_close(int fd);
int __real_close(int fd);

/* An engine's data is several files, and none is of use without the others. */
static const char *const parts[] = { "database", "log" };

static char *state_file(const char *directory, const char *name) {
    return str_printf("%s/%s/%s", directory, world.model->engine->backups->state_name, name);
}

void backups_take_snapshot(void) {
    if (!world.official)
        return;

    bool follows_one = str_eq(world.snapshot.cluster_id, world.official->id);
    world.snapshot.revision = draw_between(follows_one ? world.snapshot.revision : 1, world.now);
    STR_COPY(world.snapshot.cluster_id, world.official->id);
}

void backups_note_set_aside(Machine *machine, const char *destination) {
    const Data *data = &machine->disk->data;
    auto_free char *path = path_join(destination, "identity");
    json_object *identity = json_new_object();

    json_set_string(identity, "cluster_id", data->seat ? data->seat->group->id : "");
    json_set_u64(identity, "revision", data->seat && !data->log_lost ? seat_last_touch(data->seat) : 0);
    file_put(machine, path, identity);
}

uint64_t backups_restored_revision(Machine *machine) {
    uint64_t revision = 0;
    size_t found = 0, whole = 0;

    for (size_t i = 0; world.model->restores && i < ELEMENTS(parts); i++) {
        auto_free char *path = state_file(DATA_DIRECTORY, parts[i]);
        const File *file = file_find(machine, path);
        found += file != NULL;
        whole += file && str_to_u64(file->text, &revision);
    }
    if (found > 0 && whole < ELEMENTS(parts))
        violation("P7", "%s starts from restored data that is not whole", machine->id);
    return revision;
}

/* Of the data in place, or of some that was set aside. 0 if it cannot be read. */
static uint64_t read_data(const char *directory, char cluster_id[ID_SIZE]) {
    const Data *data = &this_machine()->disk->data;
    auto_free char *path = state_file(directory, "identity");
    const File *file = file_find(this_machine(), path);

    if (!str_eq(directory, DATA_DIRECTORY)) {
        str_copy(cluster_id, ID_SIZE, json_get_string(file ? file->record : NULL, "cluster_id"));
        return json_get_u64(file ? file->record : NULL, "revision");
    }
    str_copy(cluster_id, ID_SIZE, data->seat ? data->seat->group->id : "");
    return data->seat && !data->log_lost ? seat_last_touch(data->seat) : 0;
}

static void identify(UNUSED Engine *engine, const char *directory, char cluster_id[ID_SIZE]) {
    (void) read_data(directory, cluster_id);
}

static int copy_data(UNUSED Engine *engine, const char *directory, SnapshotFile *file, Error *err) {
    file->origin = str_dup("this node's data");
    file->revision = read_data(directory, file->cluster_id);
    return file->revision ? 0 : error_permanent(err, -EBADMSG, "the log cannot be read");
}

static const Machine *reach(const Endpoint *voter) {
    const Machine *peer = world.holders[address_parse(voter->address)];

    return peer && peer->daemon.seat && machines_connect(this_machine(), peer) ? peer : NULL;
}

static int locate(UNUSED Engine *engine, const Endpoint *voter, Position *ret, UNUSED Error *err) {
    ret->revision = reach(voter) ? seat_last_touch(reach(voter)->daemon.seat) : 0;
    return 0;
}

SEAM PeerAnswer operator_probe(const Voter *voter) {
    return reach(&voter->endpoint) ? PEER_IN_CLUSTER : PEER_SILENT;
}

const EngineOps *backups_engine(void) {
    static EngineOps engine;
    static BackupOps backups;

    engine = *world.model->engine;
    if (!world.model->restores)
        return &engine;
    backups = (BackupOps){ .config = engine.backups->config,
                           .state_name = engine.backups->state_name,
                           .locate = locate,
                           .identify = identify,
                           .copy_data = copy_data,
                           .assign = engine.backups->assign };
    engine.backups = &backups;
    return &engine;
}

SEAM bool snapshots_tend(UNUSED SnapshotSchedule *schedule, UNUSED Cluster *cluster,
                         UNUSED const ClusterTurn *turn) {
    return false;
}

SEAM int store_open(UNUSED const char *url, UNUSED const Config *config, UNUSED const Node *node, Store **ret,
                    UNUSED Error *err) {
    *ret = &simulated_store;
    return 0;
}

SEAM void store_close(UNUSED Store *store) {
}

SEAM int snapshots_list(UNUSED Store *store, UNUSED const char *name, Snapshots *out, UNUSED Error *err) {
    *APPEND(out) = world.snapshot;
    return 0;
}

SEAM int restore_fetch(UNUSED Engine *engine, const char *source, SnapshotFile *file, UNUSED Error *err) {
    file->origin = str_dup(source);
    file->revision = world.snapshot.revision;
    STR_COPY(file->cluster_id, world.snapshot.cluster_id);
    fault_point();
    return 0;
}

SEAM int restore_lock(UNUSED Engine *engine, Error *err) {
    for (ProcessKind kind = 0; kind < PROCESS_KINDS; kind++)
        if (this_machine()->processes[kind].alive && this_machine()->processes[kind].holds_restore_lock)
            return error_set(err, -EBUSY, "another restore is running on this node");
    world.current->holds_restore_lock = true;
    return LOCK_DESCRIPTOR;
}

int __wrap_close(int fd) {
    if (fd != LOCK_DESCRIPTOR)
        return __real_close(fd);
    world.current->holds_restore_lock = false;
    return 0;
}

/* Like the engines' own programs, it syncs nothing. */
SEAM int restore_build(const char *top, UNUSED Engine *engine, const SnapshotFile *file,
                       UNUSED uint64_t *floor, Error *err) {
    auto_free char *partial = path_join(top, RESTORE_PARTIAL);
    auto_free char *revision = str_printf("%" PRIu64, file->revision);

    if (str_eq(file->cluster_id, world.current->snapshot_at_start.cluster_id) &&
        file->revision < world.current->snapshot_at_start.revision)
        violation("P7", "%s restores from its data, though a snapshot is newer", this_machine()->id);
    if (path_exists(partial, err))
        return error_permanent(err, -EEXIST, "%s is in the way", partial);
    for (size_t i = 0; i < ELEMENTS(parts); i++) {
        auto_free char *path = state_file(partial, parts[i]);
        file_put_unsynced(this_machine(), path, revision);
        fault_point_in_restore();
    }
    return 0;
}

SEAM int restore_sync(const char *top, UNUSED Error *err) {
    files_sync(this_machine(), top);
    fault_point_in_restore();
    return 0;
}
