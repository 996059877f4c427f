#include "engine/saving.h"

#include "base/random.h"

int backup_to_store(Engine *engine, Store *store, Snapshot *ret, Error *err) {
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    Snapshot snapshot = { .taken = time(NULL), .tag = 1 + random_u64() % 0xffffff };

    STR_COPY(snapshot.name, engine->config->cluster.name);
    int r = engine->ops->backups->take(engine, &file, &snapshot, err);
    if (r >= 0)
        r = snapshot_save(store, &snapshot, snapshot_file_content(&file), err);
    if (r < 0)
        return r;

    *ret = snapshot;
    r = snapshots_prune(store, &snapshot, backup_settings(engine).keep, err);
    return r < 0 ? error_wrap(err, r, "the snapshot is saved, but older ones could not be pruned") : 0;
}
