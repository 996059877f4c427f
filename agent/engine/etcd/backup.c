#include "engine/etcd/backup.h"

#include <inttypes.h>

#include "base/log.h"
#include "engine/etcd/api.h"
#include "engine/etcd/tool.h"
#include "engine/etcd/wal.h"

/* The figure in etcd's guide to recovery: a week of 1500 writes a second. */
#define REVISION_BUMP ((uint64_t) 1000 * 1000 * 1000)

static const BackupConfig *backup_config(const Config *config) {
    return &etcd_config(config)->backup;
}

/* The sum shows only that it arrived as it was sent. A snapshot is worth having without the tool, though. */
static int inspect_if_possible(const Etcd *etcd, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    if (tool_find(etcd, &tool, err) >= 0)
        return tool_inspect(tool, file, err);
    log_warning("only the snapshot's checksum is verified, and it could not be restored here: %s", err->text);
    return 0;
}

static int locate(Engine *engine, const Endpoint *voter, Position *ret, Error *err) {
    EtcdStatus status;

    int r = etcd_status(as_etcd(engine), voter, &status, err);
    if (r >= 0)
        *ret = (Position){ status.revision, status.applied_index };
    return r;
}

static int take(Engine *engine, SnapshotFile *file, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_membership EtcdMembership seen = { 0 };
    EtcdStatus status;

    int r = etcd_list(etcd, &etcd->base.self, &seen, err);
    if (r >= 0)
        r = etcd_status(etcd, &etcd->base.self, &status, err);
    if (r < 0)
        return error_wrap(err, r, "this node's etcd is not a voter with quorum");

    file->revision = status.revision;
    STR_COPY(file->cluster_id, status.cluster_id);
    r = etcd_snapshot_take(etcd, file, err);
    if (r >= 0)
        r = inspect_if_possible(etcd, file, err);

    /* The tool gives the revision of the newest key, which is less if the last change was compacted away. */
    file->revision = MAX(file->revision, status.revision);
    return r;
}

static EngineData read_identity(const char *directory) {
    auto_free char *member = path_join(directory, "member");
    EngineData data = { 0 };

    (void) wal_read_identity(member, &data, &(Error){ 0 });
    return data;
}

static void identify(UNUSED Engine *engine, const char *directory, char cluster_id[ID_SIZE]) {
    EngineData data = read_identity(directory);

    str_copy(cluster_id, ID_SIZE, data.cluster_id);
}

/* Restarted without quorum, etcd answers no client, but it writes nothing either. */
static int take_without_quorum(Etcd *etcd, const char *directory, SnapshotFile *file, Error *err) {
    EngineData data = read_identity(directory);
    EtcdStatus status;
    bool answers = str_eq(directory, etcd->config->data_directory) &&
                   etcd_status(etcd, &etcd->base.self, &status, err) >= 0 &&
                   str_eq(status.member_id, data.member_id);

    /* With user authentication on, it may answer and yet refuse. */
    int r = answers ? etcd_snapshot_take(etcd, file, err) : -EREMOTE;
    if (r != -EREMOTE && r != -EACCES && r != -EPERM)
        return r;
    snapshot_file_clear(file);
    return etcd_snapshot_copy_database(etcd, directory, file, err);
}

static int copy_data(Engine *engine, const char *directory, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    int r = tool_find(as_etcd(engine), &tool, err);
    if (r >= 0)
        r = take_without_quorum(as_etcd(engine), directory, file, err);
    return r < 0 ? r : tool_inspect(tool, file, err);
}

static int inspect(Engine *engine, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    int r = tool_find(as_etcd(engine), &tool, err);
    if (r >= 0)
        r = etcd_snapshot_check(file, err);
    return r < 0 ? r : tool_inspect(tool, file, err);
}

/* The new cluster starts far above both the snapshot's revision and the earlier floor. */
static int build(Engine *engine, const SnapshotFile *file, const char *directory, uint64_t *floor,
                 Error *err) {
    const Etcd *etcd = as_etcd(engine);
    auto_free char *tool = NULL;

    int r = tool_find(etcd, &tool, err);
    if (r < 0)
        return r;

    if (!floor)
        return tool_restore(tool, etcd, file, 0, directory, err);

    uint64_t start = MAX(file->revision, *floor) + REVISION_BUMP;
    bool bumps = tool_can_bump(tool);
    r = tool_restore(tool, etcd, file, bumps ? start - file->revision : 0, directory, err);
    if (r < 0)
        return r;

    if (bumps) {
        *floor = start;
        log_info("restored %s; its revision %" PRIu64 " is raised to %" PRIu64 ", and marked compacted",
                 file->origin, file->revision, start);
    } else
        log_warning("restored %s at revision %" PRIu64 ". Before 3.5.10, etcd cannot raise the revision, so "
                    "clients may see it go back: restart all that watch or cache, such as every Kubernetes "
                    "API server, controller and kubelet",
                    file->origin, file->revision);
    return 0;
}

/* A snapshot carries the alarms of members that are no more. */
static int finish(Engine *engine, Error *err) {
    Etcd *etcd = as_etcd(engine);

    if (str_eq(etcd->view.alarm, "CORRUPT"))
        return error_permanent(err, -EBADMSG,
                               "the restored data has the alarm CORRUPT; restore an earlier snapshot, or "
                               "accept it with: etcdctl alarm disarm");

    int r = etcd->view.alarm ? etcd_disarm_alarms(etcd, err) : 0;
    if (r < 0)
        return error_wrap(err, r,
                          "the snapshot's alarm NOSPACE refuses every write; run etcdctl alarm disarm");
    r = etcd_check_quota(etcd, err);
    if (r == -ENOSPC)
        return error_permanent(err, r,
                               "the restored data does not fit etcd's quota, so every write would fail. Set "
                               "a larger Option=quota-backend-bytes= in [Etcd], and restart this node");
    return r;
}

const BackupOps etcd_backups = {
    .config = backup_config,
    .state_name = "member",
    .locate = locate,
    .take = take,
    .inspect = inspect,
    .identify = identify,
    .copy_data = copy_data,
    .build = build,
    .finish = finish,
};
