#include "engine/saving.h"

#include "base/log.h"
#include "base/random.h"
#include "engine/restore.h"
#include "engine/secrets.h"
#include "roster/secrets.h"

enum {
    CONTINUED_MAX = 64
};

int archive_open(Engine *engine, Archive *ret, Error *err) {
    const Config *config = engine->config;
    const char *url = backup_settings(engine).store;
    auto_snapshots Snapshots snapshots = { 0 };

    ret->engine = engine;
    if (!url)
        return error_permanent(err, -ENOENT, "there is no store for snapshots; set SnapshotStore=");

    int r = stamp_read(engine->host, engine->ops->service->data_directory(config), &ret->stamp, err);
    if (r >= 0 && !ret->stamp.cluster_id[0])
        return error_set(err, -ENOENT, "this node is no member of a cluster yet");
    if (r >= 0)
        r = store_open(url, config, engine->node, &ret->store, err);
    if (r >= 0)
        r = snapshots_list(ret->store, config->cluster.name, &snapshots, err);

    const Snapshot *newest = snapshots_newest(&snapshots, ret->stamp.cluster_id, time(NULL));
    if (r < 0 || !newest)
        return r;
    ret->newest = *newest;
    return snapshot_record_read(ret->store, newest->cluster_id, &ret->record, err);
}

void archive_clear(Archive *archive) {
    if (archive->store)
        store_close(archive->store);
    snapshot_record_clear(&archive->record);
}

static bool record_is_of_newest(const Archive *archive) {
    auto_free char *name = snapshot_file_name(&archive->newest);

    return str_eq(name, archive->record.newest);
}

time_t archive_current_at(const Archive *archive) {
    time_t at = archive->record.current_at;

    return record_is_of_newest(archive) && at <= time(NULL) ? MAX(at, archive->newest.taken)
                                                            : archive->newest.taken;
}

static int save_secrets(Archive *archive, Error *err) {
    Engine *engine = archive->engine;
    auto_free char *path = engine_secrets_path(engine);
    auto_json json_object *document = json_new_object();
    json_object *secrets = NULL;

    /* Without a store, the secrets are the operator's to keep. */
    int r = cluster_is_storeless(engine->config) ? 0 : secrets_read_copy(engine->host, path, &secrets, err);
    if (r == -ENOENT)
        r = secrets_read(engine->rosters, archive->stamp.generation, SECRETS_OF_VOTERS, &secrets, err);
    json_set_string(document, "type", engine->ops->type);
    json_set(document, "secrets", secrets);
    if (r >= 0 && engine->ops->backups->read_keyring)
        r = engine->ops->backups->read_keyring(engine, json_set(document, "keyring", json_new_object()), err);
    if (r >= 0)
        r = snapshot_secrets_write(archive->store, archive->stamp.cluster_id, document, err);
    return r < 0 ? error_wrap(err, r, "the cluster's secrets could not be copied to secrets/snapshots/") : 0;
}

static int add_continued(Archive *archive, const char *id, Error *err) {
    StrList *continues = &archive->record.continues;
    auto_snapshot_record SnapshotRecord earlier = { 0 };

    if (!id[0] || strlist_has(continues, id))
        return 0;

    int r = snapshot_record_read(archive->store, id, &earlier, err);
    if (r >= 0)
        strlist_add(continues, id);
    FOR_EACH (older, &earlier.continues)
        if (continues->count < CONTINUED_MAX && !strlist_has(continues, *older))
            strlist_add(continues, *older);
    return r;
}

/* Backups go on while Store= is away, and a later one catches up on this. */
static int note_restore(Archive *archive, Error *err) {
    RosterSource *rosters = archive->engine->rosters;
    auto_roster Roster *roster = NULL;

    (void) rosters->ops->read(rosters, &roster, err);
    if (!roster || !roster_names(roster, archive->stamp.cluster_id) || !roster->restoring)
        return 0;

    int r = add_continued(archive, roster->restored_from, err);
    return r < 0 ? r : add_continued(archive, roster->supersedes, err);
}

static int write_record(Archive *archive, Error *err) {
    return snapshot_record_write(archive->store, archive->stamp.cluster_id, &archive->record, err);
}

int archive_tidy_up(Archive *archive, Error *err) {
    Error of_secrets = { 0 };

    int secrets_result = save_secrets(archive, &of_secrets);
    int r = note_restore(archive, err);
    if (r >= 0)
        r = write_record(archive, err);
    if (r < 0)
        error_prefix(err, "its record could not be written");
    if (r >= 0 && (r = snapshots_prune(archive->store, &archive->newest,
                                       backup_settings(archive->engine).keep, err)) < 0)
        error_prefix(err, "older ones could not be pruned");
    if (r >= 0 && (r = secrets_result) < 0)
        *err = of_secrets;
    return r < 0 ? error_set(err, r, "the snapshot is saved, but %s", err->text) : 0;
}

static uint64_t find_index(Engine *voter) {
    Position position = { 0 };

    (void) voter->ops->backups->locate(voter, &voter->self, &position, &(Error){ 0 });
    return position.index;
}

static int save_from(Archive *archive, Engine *voter, Error *err) {
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    Snapshot snapshot = { .taken = time(NULL), .tag = 1 + random_u64() % 0xffffff };
    uint64_t index = find_index(voter);

    int r = voter->ops->backups->take(voter, &file, err);
    if (r < 0)
        return r;
    if (file.cluster_id[0] && !str_eq(file.cluster_id, archive->stamp.cluster_id))
        return error_set(err, -EEXIST, "what answers at %s is of cluster %s", voter->self.address,
                         file.cluster_id);

    STR_COPY(snapshot.name, voter->config->cluster.name);
    STR_COPY(snapshot.cluster_id, archive->stamp.cluster_id);
    snapshot.revision = file.revision;
    r = snapshot_save(archive->store, &snapshot, snapshot_file_content(&file), err);
    if (r < 0)
        return r;

    archive->newest = snapshot;
    free(archive->record.newest);
    archive->record.newest = snapshot_file_name(&snapshot);
    archive->record.index = index;
    archive->record.current_at = snapshot.taken;
    return archive_tidy_up(archive, err);
}

int archive_save(Archive *archive, Error *err) {
    return save_from(archive, archive->engine, err);
}

int archive_save_changes(Archive *archive, Error *err) {
    time_t now = time(NULL);

    if (!record_is_of_newest(archive) || !archive->record.index ||
        archive->record.index != find_index(archive->engine))
        return archive_save(archive, err);
    archive->record.current_at = now;
    return archive_tidy_up(archive, err);
}

static int rehearse(Archive *archive, SnapshotFile *file, Error *err) {
    Engine *engine = archive->engine;

    file->origin = snapshot_url(archive->store, &archive->newest);
    int r = snapshot_file_create(engine, file, err);
    if (r >= 0)
        r = snapshot_pour(archive->store, &archive->newest, snapshot_file_append, file, err);
    if (r >= 0)
        r = snapshot_file_fetch_secrets(engine, file, err);
    if (r >= 0)
        r = engine->ops->backups->inspect(engine, file, err);
    return r < 0 ? r : restore_rehearse(engine, file, err);
}

int archive_verify(Archive *archive, SnapshotFile *file, Error *err) {
    if (!archive->newest.taken)
        return error_permanent(err, -ENOENT, "%s holds no snapshot of this cluster", archive->store->url);

    /* A damaged one is replaced when the next is due, even if nothing has changed. */
    int r = rehearse(archive, file, err);
    if (r == -EBADMSG) {
        archive->record.index = 0;
        (void) write_record(archive, &(Error){ 0 });
    }
    if (r < 0)
        return r;
    archive->record.verified_at = time(NULL);
    return write_record(archive, err);
}

/* An engine of its own each time, since the caller's connections may be another process's. */
static int save_from_voter_at(Archive *archive, const Endpoint *endpoint, Error *err) {
    Engine base = *archive->engine;

    base.self = *endpoint;
    Engine *voter = base.ops->open(&base);
    int r = save_from(archive, voter, err);
    base.ops->close(voter);
    return r;
}

int backup_before(Engine *engine, const Roster *roster, const char *step, Error *err) {
    auto_archive Archive archive = { 0 };

    if (!backup_settings(engine).every)
        return 0;

    int r = archive_open(engine, &archive, err);
    if (r < 0)
        return error_wrap(err, r, "cannot take a snapshot before %s", step);

    unsigned tag = archive.newest.tag;
    r = save_from_voter_at(&archive, &engine->self, err);
    for (size_t i = 0; roster && r < 0 && archive.newest.tag == tag && i < roster->voters.count; i++) {
        const Voter *voter = &roster->voters.items[i];
        if (voter->state == VOTER_MEMBER && !endpoint_equal(&voter->endpoint, &engine->self))
            r = save_from_voter_at(&archive, &voter->endpoint, err);
    }
    if (r < 0 && archive.newest.tag == tag)
        return error_wrap(err, r, "cannot take a snapshot before %s", step);
    if (r < 0)
        log_warning("%s", err->text);

    auto_free char *url = snapshot_url(archive.store, &archive.newest);
    log_info("saved the snapshot %s before %s", url, step);
    return 0;
}
