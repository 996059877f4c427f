#include "engine/etcd/backup.h"

#include "base/log.h"
#include "base/random.h"
#include "engine/etcd/api.h"
#include "engine/etcd/restore.h"
#include "engine/etcd/tool.h"

int etcd_check_backup_config(const Config *config, Error *err) {
    const EtcdConfig *etcd = etcd_config(config);
    const char *needs_store = etcd->snapshot_every                          ? "SnapshotEvery"
                              : str_eq(etcd->restore_from, SNAPSHOT_LATEST) ? "RestoreFrom"
                                                                            : NULL;

    if (etcd->snapshot_store && store_check_url(etcd->snapshot_store, err) < 0)
        return section_error(etcd->source, "SnapshotStore", err, "SnapshotStore=: %s", err->text);
    if (etcd->restore_from && snapshot_check_source(etcd->restore_from, err) < 0)
        return section_error(etcd->source, "RestoreFrom", err, "RestoreFrom=: %s", err->text);
    if (needs_store && !etcd_snapshot_store(config))
        return section_error(etcd->source, needs_store, err,
                             "%s= needs a place for snapshots; set SnapshotStore=, such as s3://bucket/%s",
                             needs_store, config->cluster.name);
    return 0;
}

static BackupSettings settings(const Config *config) {
    return (BackupSettings){ .store = etcd_snapshot_store(config),
                             .every = etcd_config(config)->snapshot_every,
                             .keep = etcd_config(config)->snapshot_keep,
                             .restore_from = etcd_config(config)->restore_from };
}

/* The sum shows only that it arrived as it was sent. A snapshot is worth having without the tool, though. */
static int inspect_if_possible(const Etcd *etcd, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    if (tool_find(etcd, &tool, err) >= 0)
        return tool_inspect(tool, file, err);
    log_warning("only the snapshot's checksum is verified, and it could not be restored here: %s", err->text);
    return 0;
}

static int take(Engine *engine, SnapshotFile *file, Snapshot *ret, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_membership EtcdMembership seen = { 0 };
    EtcdStatus status;

    int r = etcd_list(etcd, &etcd->base.self, &seen, err);
    if (r >= 0)
        r = etcd_status(etcd, &etcd->base.self, &status, err);
    if (r < 0)
        return error_wrap(err, r, "this node's etcd is not a voter with quorum");

    *ret = (Snapshot){ .taken = time(NULL), .revision = status.revision, .tag = 1 + random_u64() % 0xffffff };
    STR_COPY(ret->name, etcd->base.config->cluster.name);
    STR_COPY(ret->cluster_id, status.cluster_id);
    r = etcd_snapshot_take(etcd, file, err);
    return r < 0 ? r : inspect_if_possible(etcd, file, err);
}

/* Restarted without quorum, etcd answers no client, but it writes nothing either. */
static int take_without_quorum(Etcd *etcd, const EngineData *data, SnapshotFile *file, Error *err) {
    EtcdStatus status;
    bool answers =
        etcd_status(etcd, &etcd->base.self, &status, err) >= 0 && str_eq(status.member_id, data->member_id);

    /* With user authentication on, it may answer and yet refuse. */
    int r = answers ? etcd_snapshot_take(etcd, file, err) : -EREMOTE;
    if (r != -EREMOTE && r != -EACCES && r != -EPERM)
        return r;
    snapshot_file_clear(file);
    return etcd_snapshot_copy_database(etcd, file, err);
}

static int copy_own(Engine *engine, const EngineData *data, SnapshotFile *file, Error *err) {
    auto_free char *tool = NULL;

    int r = tool_find(as_etcd(engine), &tool, err);
    if (r >= 0)
        r = take_without_quorum(as_etcd(engine), data, file, err);
    return r < 0 ? r : tool_inspect(tool, file, err);
}

const BackupOps etcd_backups = {
    .settings = settings,
    .take = take,
    .copy_own = copy_own,
    .fetch = restore_fetch,
    .lock = restore_lock,
    .stage = restore_stage,
    .is_staged = restore_is_staged,
    .stage_configured = restore_stage_configured,
};
