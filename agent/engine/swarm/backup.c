#include "engine/swarm/backup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/erase.h"
#include "base/resolve.h"
#include "engine/swarm/copy.h"
#include "engine/swarm/daemon.h"
#include "engine/swarm/disk.h"
#include "engine/swarm/keys.h"
#include "engine/swarm/lineage.h"
#include "engine/swarm/revival.h"
#include "engine/tar.h"
#include "roster/stamp.h"

static const BackupConfig *backup_config(const Config *config) {
    return &swarm_config(config)->backup;
}

static int locate(Engine *engine, const Endpoint *voter, Position *ret, Error *err) {
    SwarmLog log;

    if (!endpoint_equal(voter, &engine->self))
        return error_set(err, -EOPNOTSUPP, "a manager does not tell others how far its log goes");

    int r = swarm_log_read(as_swarm(engine)->directory, &log, err);
    ret->revision = ret->index = r < 0 ? 0 : log.last;
    return r;
}

/* A directory for one process at a time. Whatever a crash leaves in it goes at its next use. */
typedef struct Scratch {
    int lock;
    char *top, *state;
} Scratch;

static void scratch_clear(Scratch *scratch) {
    if (scratch->lock >= 0)
        (void) erase_tree(scratch->state, &(Error){ 0 });
    close_fd(&scratch->lock);
    free(scratch->top);
    free(scratch->state);
}

#define SCRATCH(variable) CLEANUP(scratch_clear) Scratch variable = { .lock = -1 }

static int scratch_open(const Swarm *swarm, Scratch *ret, Error *err) {
    auto_free char *home = stamp_directory(swarm->config->data_directory);

    ret->top = path_join(home, "scratch");
    ret->state = path_join(ret->top, "swarm");
    int r = directory_make(ret->top, 0700, err);
    auto_fd int fd = r < 0 ? r : path_open(ret->top, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, "open", err);
    if (fd < 0)
        return fd;
    if (flock(fd, LOCK_EX) < 0)
        return error_errno(err, "cannot lock %s", ret->top);
    ret->lock = take_fd(&fd);
    return erase_tree(ret->state, err);
}

static void identify_state(const Swarm *swarm, const char *state, char cluster_id[ID_SIZE]) {
    EngineData data = { 0 };

    if (swarm_has_manager_certificate(state) && swarm_read_identity(state, &data, &(Error){ 0 }) >= 0)
        (void) swarm_qualify_id(swarm, state, data.cluster_id, &(Error){ 0 });
    str_copy(cluster_id, ID_SIZE, data.incomplete ? "" : data.cluster_id);
}

static void identify(Engine *engine, const char *directory, char cluster_id[ID_SIZE]) {
    auto_free char *state = path_join(directory, "swarm");

    identify_state(as_swarm(engine), state, cluster_id);
}

static int pack(Swarm *swarm, const char *state, json_object *note, SnapshotFile *file, Error *err) {
    SCRATCH(scratch);
    SwarmLog log;

    identify_state(swarm, state, file->cluster_id);
    if (!file->cluster_id[0])
        return error_permanent(err, -ENOENT, "%s lacks a manager's certificate or its key", state);
    json_set_string(note, "cluster_id", file->cluster_id);

    int r = scratch_open(swarm, &scratch, err);
    if (r >= 0)
        r = swarm_copy_state(state, scratch.state, &log, err);
    if (r >= 0)
        r = swarm_write_note(scratch.state, note, err);
    if (r < 0)
        return error_wrap(err, r, "cannot copy %s", state);
    file->revision = log.last;
    return tar_pack(&swarm->base, scratch.top, (const char *const[]){ "swarm", NULL }, file, err);
}

static int copy_data(Engine *engine, const char *directory, SnapshotFile *file, Error *err) {
    auto_free char *state = path_join(directory, "swarm");
    auto_json json_object *note = json_new_object();

    return pack(as_swarm(engine), state, note, file, err);
}

static int count_item(UNUSED json_object *item, void *count, UNUSED Error *err) {
    ++*(uint64_t *) count;
    return 0;
}

/* The entries are encrypted, so dockerd is asked what they hold. */
static int take(Engine *engine, SnapshotFile *file, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_json json_object *note = json_new_object();
    auto_nodes SwarmNodes nodes = { 0 };
    uint64_t services = 0, secrets = 0;

    int r = swarm_check_running(swarm, err);
    if (r >= 0)
        r = docker_list_nodes(&swarm->docker, &nodes, err);
    if (r < 0)
        return error_wrap(err, r, "this node is not a manager with quorum");
    if (docker_list(&swarm->docker, "/services", count_item, &services, err) >= 0 &&
        docker_list(&swarm->docker, "/secrets", count_item, &secrets, err) >= 0) {
        json_set_u64(note, "services", services);
        json_set_u64(note, "secrets", secrets);
        json_set_u64(note, "nodes", nodes.count);
    }
    return pack(swarm, swarm->directory, note, file, err);
}

/* Leaves only a manager's keys, its log and the note in `directory`/swarm. */
static int unpack(const Swarm *swarm, const SnapshotFile *file, const char *directory, SwarmLog *ret,
                  Error *err) {
    static const char *const of_its_machine[] = { "state.json", "worker" };
    auto_free char *state = path_join(directory, "swarm");
    char cluster_id[ID_SIZE];

    int r = tar_unpack(file, "swarm", directory, err);
    if (r >= 0)
        r = swarm_log_close(state, ret, err);
    if (r >= 0)
        identify_state(swarm, state, cluster_id);
    if (r >= 0 && !cluster_id[0])
        r = error_set(err, -EBADMSG, "it lacks a manager's certificate or its key");
    if (r == -EBADMSG || (r == -EIO && err->permanent && !strstr(err->text, strerror(ENOSPC))))
        return error_permanent(err, -EBADMSG,
                               "%s is truncated, corrupt or of another engine (%s). Use another snapshot",
                               file->origin, err->text);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(of_its_machine); i++) {
        auto_free char *path = path_join(state, of_its_machine[i]);
        r = erase_tree(path, err);
    }
    return r;
}

static int inspect(Engine *engine, SnapshotFile *file, Error *err) {
    Swarm *swarm = as_swarm(engine);
    auto_json json_object *note = NULL;
    SCRATCH(scratch);
    SwarmLog log = { 0 };

    int r = snapshot_file_measure(file, err);
    if (r >= 0)
        r = scratch_open(swarm, &scratch, err);
    if (r >= 0)
        r = snapshot_check_space(scratch.lock, 2 * file->size, err);
    if (r >= 0)
        r = unpack(swarm, file, scratch.top, &log, err);
    if (r >= 0)
        r = swarm_read_note(scratch.state, &note, err);
    if (r < 0)
        return r;

    file->revision = log.last;
    identify_state(swarm, scratch.state, file->cluster_id);
    STR_COPY(file->contents, "a manager's log and keys");
    if (json_get_u64(note, "nodes") > 0)
        STR_FORMAT(file->contents, "%" PRIu64 " services, %" PRIu64 " secrets and %" PRIu64 " nodes",
                   json_get_u64(note, "services"), json_get_u64(note, "secrets"),
                   json_get_u64(note, "nodes"));
    return 0;
}

static int build(Engine *engine, const SnapshotFile *file, const char *directory, uint64_t *floor,
                 Error *err) {
    auto_free char *state = path_join(directory, "swarm");
    SwarmLog log;

    if (floor && cluster_is_storeless(engine->config))
        return error_permanent(err, -EOPNOTSUPP,
                               "restoring a swarm needs a Store=, since its managers cannot tell each other "
                               "that it was restored");

    int r = unpack(as_swarm(engine), file, directory, &log, err);
    if (r < 0)
        return r;

    time_t end = swarm_certificate_end(state);
    if (end <= time(NULL))
        return error_permanent(err, -EKEYEXPIRED,
                               "the manager's certificate in %s ended at %s, so dockerd cannot start from "
                               "it. Use a newer snapshot",
                               file->origin, date_text(end, DATE_RFC3339).text);
    return swarm_unlock_copy(as_swarm(engine), state, file->secrets, !floor, err);
}

const BackupOps swarm_backups = {
    .config = backup_config,
    .state_name = "swarm",
    .locate = locate,
    .take = take,
    .inspect = inspect,
    .identify = identify,
    .copy_data = copy_data,
    .build = build,
    .assign = swarm_assign_restored,
    .finish = swarm_finish_restore,
};
