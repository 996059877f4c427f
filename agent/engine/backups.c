#include "engine/backups.h"

void snapshot_file_clear(SnapshotFile *file) {
    close_fd(&file->fd);
    free(file->origin);
    *file = SNAPSHOT_FILE_EMPTY;
}

BackupSettings backup_settings(const Engine *engine) {
    return engine->ops->backups ? engine->ops->backups->settings(engine->config) : (BackupSettings){ 0 };
}

int backup_to_store(Engine *engine, Store *store, Snapshot *ret, Error *err) {
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    Snapshot snapshot;

    int r = engine->ops->backups->take(engine, &file, &snapshot, err);
    if (r >= 0)
        r = snapshot_save(store, &snapshot, snapshot_file_content(&file), err);
    if (r < 0)
        return r;

    *ret = snapshot;
    r = snapshots_prune(store, &snapshot, backup_settings(engine).keep, err);
    return r < 0 ? error_wrap(err, r, "the snapshot is saved, but older ones could not be pruned") : 0;
}
