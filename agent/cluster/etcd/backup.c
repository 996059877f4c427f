#include "cluster/etcd/backup.h"

#include "base/log.h"
#include "base/random.h"
#include "cluster/etcd/api.h"
#include "cluster/etcd/tool.h"

int etcd_check_backup_config(const Config *config, Error *err) {
    const EtcdConfig *etcd = &config->etcd;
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

/* The sum shows only that it arrived as it was sent. A snapshot is worth having without the tool, though. */
static int inspect(const Etcd *etcd, Image *image, Error *err) {
    auto_free char *tool = NULL;

    if (tool_find(etcd, &tool, err) >= 0)
        return tool_inspect(tool, image, err);
    log_warning("only the snapshot's checksum is verified, and it could not be restored here: %s", err->text);
    return 0;
}

int etcd_take_snapshot(Etcd *etcd, Image *image, Snapshot *ret, Error *err) {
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
    r = image_take(etcd, image, err);
    return r < 0 ? r : inspect(etcd, image, err);
}

int etcd_back_up(Etcd *etcd, Store *store, Snapshot *ret, Error *err) {
    auto_image Image image = IMAGE_EMPTY;
    Snapshot snapshot;

    int r = etcd_take_snapshot(etcd, &image, &snapshot, err);
    if (r >= 0)
        r = snapshot_save(store, &snapshot, image_content(&image), err);
    if (r < 0)
        return r;

    *ret = snapshot;
    r = snapshots_prune(store, &snapshot, etcd->config->snapshot_keep, err);
    return r < 0 ? error_wrap(err, r, "the snapshot is saved, but older ones could not be pruned") : 0;
}
