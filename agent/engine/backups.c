#include "engine/backups.h"

static BackupConfig settings_of(const EngineOps *ops, const Config *config) {
    if (!ops->backups)
        return (BackupConfig){ 0 };

    BackupConfig settings = *ops->backups->config(config);
    if (!settings.store && !cluster_is_storeless(config))
        settings.store = config->cluster.store;
    if (!settings.store)
        settings.every = 0;
    return settings;
}

BackupConfig backup_settings(const Engine *engine) {
    return settings_of(engine->ops, engine->config);
}

int backup_check_config(const EngineOps *ops, const Config *config, Error *err) {
    const Section *section = engine_data_section(ops, config);
    BackupConfig settings = settings_of(ops, config);
    bool scheduled = section_has(section, "SnapshotEvery") && ops->backups->config(config)->every;
    const char *needs_store = scheduled                                        ? "SnapshotEvery"
                              : str_eq(settings.restore_from, SNAPSHOT_LATEST) ? "RestoreFrom"
                                                                               : NULL;

    if (settings.store && store_check_url(settings.store, err) < 0)
        return section_error(section, "SnapshotStore", err, "SnapshotStore=: %s", err->text);
    if (settings.restore_from && snapshot_check_source(settings.restore_from, err) < 0)
        return section_error(section, "RestoreFrom", err, "RestoreFrom=: %s", err->text);
    if (needs_store && !settings.store)
        return section_error(section, needs_store, err,
                             "%s= needs a place for snapshots; set SnapshotStore=, such as s3://bucket/%s",
                             needs_store, config->cluster.name);
    return 0;
}
