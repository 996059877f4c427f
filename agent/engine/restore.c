#include "engine/restore.h"

#include "base/erase.h"
#include "base/log.h"
#include "roster/secrets.h"
#include "roster/stamp.h"

#define STAGING_TIMEOUT (6 * HOUR)

/* It is not for one generation, since the agent draws a new one each time that it tries to claim. */
#define AGENTS_OWN "ready"

/* Beside the staged data: where it came from, and its secrets. */
#define ORIGIN_FILE "origin.json"

static const char *data_directory(const Engine *engine) {
    return engine->ops->service->data_directory(engine->config);
}

static char *staging_path(const Engine *engine, const char *name) {
    auto_free char *home = stamp_directory(data_directory(engine));

    return str_printf("%s/restore%s%s", home, name ? "/" : "", name ?: "");
}

/* By `muster restore`, and so not from RestoreFrom=. */
static bool is_staged_by_operator(const Roster *claim) {
    return claim->ordered && claim->restoring;
}

static char *staged_path(const Engine *engine, const Roster *claim, const char *name) {
    auto_free char *staged =
        staging_path(engine, is_staged_by_operator(claim) ? claim->generation : AGENTS_OWN);

    return path_join(staged, name);
}

static char *staged_state(const Engine *engine, const Roster *claim) {
    return staged_path(engine, claim, engine->ops->backups->state_name);
}

/* What 0.1.0 staged has none. */
static int read_origin(const Engine *engine, const Roster *claim, json_object **ret, Error *err) {
    auto_free char *path = staged_path(engine, claim, ORIGIN_FILE);

    int r = json_read_file(path, ret, err);
    return r == -ENOENT ? 0 : r;
}

static int write_origin(const char *directory, const SnapshotFile *file, const Roster *previous, Error *err) {
    auto_free char *path = path_join(directory, ORIGIN_FILE);
    auto_json json_object *origin = json_new_object();

    json_set_string(origin, "cluster_id", file->cluster_id);
    json_set_bool(origin, "restored_before", previous && str_eq(previous->restored_from, file->cluster_id));
    json_set(origin, "secrets", json_object_get(file->secrets));
    return json_write_file(path, origin, 0600, WRITE_DURABLE, err);
}

/* Takes it away in one step, and leaves no partial one either. */
static int drop(const Engine *engine, const char *name, Error *err) {
    auto_free char *partial = staging_path(engine, RESTORE_PARTIAL);
    auto_free char *path = staging_path(engine, name);

    int r = erase_tree(partial, err);
    if (r >= 0 && (r = path_exists(path, err)) > 0)
        r = file_move(path, partial, err);
    return r < 0 ? r : erase_tree(partial, err);
}

/* Under the lock: frees the space of what was staged for any generation but this one, which may be NULL. */
static int sweep(const Engine *engine, const char *generation, Error *err) {
    auto_free char *top = staging_path(engine, NULL);
    auto_strlist StrList names = { 0 };

    int r = directory_list(top, &names, err);
    FOR_EACH (name, &names)
        if (r >= 0 && !str_eq(*name, generation))
            r = drop(engine, *name, err);
    return r == -ENOENT ? 0 : r;
}

static int stage_as(Engine *engine, const SnapshotFile *file, const Roster *previous, const char *name,
                    uint64_t *floor, Error *err) {
    auto_free char *top = staging_path(engine, NULL);
    auto_free char *partial = staging_path(engine, RESTORE_PARTIAL);
    auto_free char *whole = staging_path(engine, name);

    int r = directory_make(top, 0700, err);
    if (r >= 0)
        r = drop(engine, name, err);
    if (r >= 0)
        r = restore_build(top, engine, file, floor, err);
    if (r >= 0)
        r = write_origin(partial, file, previous, err);
    if (r >= 0)
        r = restore_sync(partial, err);
    if (r >= 0)
        r = file_move(partial, whole, err);
    if (r < 0)
        (void) erase_tree(partial, &(Error){ 0 });
    return r;
}

int restore_stage(Engine *engine, const SnapshotFile *file, const char *generation, const Roster *previous,
                  uint64_t *ret_floor, Error *err) {
    *ret_floor = previous ? previous->revision_floor : 0;

    int r = sweep(engine, previous ? previous->generation : NULL, err);
    return r < 0 ? r : stage_as(engine, file, previous, generation, ret_floor, err);
}

int restore_fetch(Engine *engine, const char *source, SnapshotFile *file, Error *err) {
    int r = snapshot_file_fetch(engine, backup_settings(engine).store, source, file, err);

    if (r >= 0)
        r = snapshot_file_fetch_secrets(engine, file, err);
    return r < 0 ? r : engine->ops->backups->inspect(engine, file, err);
}

int restore_rehearse(Engine *engine, const SnapshotFile *file, Error *err) {
    auto_free char *top = staging_path(engine, NULL);
    auto_fd int lock = restore_lock(engine, err);

    int r = lock < 0 ? lock : snapshot_check_space(lock, 2 * file->size, err);
    if (r >= 0)
        r = directory_make(top, 0700, err);
    if (r >= 0)
        r = drop(engine, RESTORE_PARTIAL, err);
    if (r < 0)
        return r;
    r = restore_build(top, engine, file, NULL, err);
    (void) drop(engine, RESTORE_PARTIAL, &(Error){ 0 });
    (void) rmdir(top);
    return r;
}

bool restore_is_staged(const Engine *engine, const Roster *claim) {
    auto_free char *state = staged_state(engine, claim);

    return access(state, F_OK) == 0;
}

static int stage_in_background(void *argument, uint64_t *ret_floor, Error *err) {
    const Staging *staging = argument;
    Engine *engine = staging->engine;
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    auto_fd int lock = restore_lock(engine, err);

    *ret_floor = staging->floor;
    int r = lock < 0 ? lock : restore_fetch(engine, backup_settings(engine).restore_from, &file, err);
    return r < 0 ? r : stage_as(engine, &file, NULL, AGENTS_OWN, ret_floor, err);
}

/* Once in each process, since what an earlier one staged may be of another snapshot or address. */
static int await_staging(Engine *engine, Staging *staging, const Roster *claim, Error *err) {
    int r = 0;

    if (staging->done && restore_is_staged(engine, claim))
        return 0;
    if (child_is_started(&staging->job) && child_has_ended(&staging->job)) {
        r = child_finish(&staging->job, &staging->floor, NULL, &staging->problem);
        staging->done = r >= 0;
        if (staging->done)
            return 0;
        staging->failed = true;
        staging->next_try = clock_now() + (staging->problem.permanent ? MINUTE : 2 * SECOND);
    }
    if (!child_is_started(&staging->job) && clock_left(staging->next_try) == 0) {
        staging->engine = engine;
        staging->floor = claim->revision_floor;
        r = child_start(&staging->job, stage_in_background, staging, STAGING_TIMEOUT, err);
        if (r < 0)
            return r;
    }
    if (!staging->failed)
        return error_set(err, -EINPROGRESS, "restoring the snapshot that RestoreFrom= names");
    *err = staging->problem;
    return error_wrap(err, -EAGAIN, "RestoreFrom= is set, so no empty cluster is founded");
}

int restore_stage_configured(Engine *engine, Staging *staging, Roster *claim, Error *err) {
    auto_json json_object *origin = NULL;

    int r = await_staging(engine, staging, claim, err);
    claim->restoring = true;
    claim->revision_floor = MAX(claim->revision_floor, staging->floor);
    if (r >= 0)
        r = read_origin(engine, claim, &origin, err);
    STR_COPY(claim->restored_from, json_get_string(origin, "cluster_id"));
    return r;
}

bool restore_is_due(const Engine *engine, const Roster *claim) {
    return engine->ops->backups && claim->phase == CLAIMED &&
           (claim->restoring || backup_settings(engine).restore_from);
}

static int require_staged(Engine *engine, Staging *staging, const Roster *claim, Error *err) {
    auto_free char *state = staged_state(engine, claim);

    if (claim->restoring && restore_is_staged(engine, claim))
        return 0;
    if (backup_settings(engine).restore_from && !is_staged_by_operator(claim))
        return await_staging(engine, staging, claim, err);
    return error_permanent(err, -ENOENT,
                           "this founding is a restore, but its data is not in %s; run muster restore "
                           "again, or start an empty cluster with: muster found",
                           state);
}

int restore_prepare(Engine *engine, Staging *staging, const Roster *claim, Error *err) {
    auto_json json_object *origin = NULL;

    int r = require_staged(engine, staging, claim, err);
    if (r >= 0)
        r = read_origin(engine, claim, &origin, err);

    json_object *secrets = json_get_object(origin, "secrets");
    if (r < 0 || !secrets || cluster_is_storeless(engine->config))
        return r;

    /* A store that knows the snapshot's cluster has its secrets, or those that have replaced them since. */
    bool store_knows = json_get_bool(origin, "restored_before") ||
                       roster_supersedes(claim, json_get_string(origin, "cluster_id") ?: "");
    return secrets_write(engine->rosters, claim->generation, SECRETS_OF_VOTERS, secrets, store_knows, err);
}

int restore_install(Engine *engine, Staging *staging, const Roster *claim, Error *err) {
    auto_free char *state = staged_state(engine, claim);

    int r = require_staged(engine, staging, claim, err);
    if (r >= 0 && engine->ops->backups->assign)
        r = engine->ops->backups->assign(engine, state, claim, err);
    if (r < 0)
        return r;

    /* Empty directories, or what a failed first start has left, would be in the way. */
    auto_free char *home = stamp_directory(data_directory(engine));
    auto_free char *remains = str_printf("%s/set-aside/without-log-%s", home, claim->generation);
    auto_free char *target = path_join(data_directory(engine), engine->ops->backups->state_name);
    r = path_exists(target, err);
    if (r > 0)
        r = engine->ops->service->set_aside(engine, remains, err);
    return r < 0 ? r : file_move(state, target, err);
}

int restore_finish(Engine *engine, Error *err) {
    return engine->ops->backups->finish ? engine->ops->backups->finish(engine, err) : 0;
}

void restore_discard(Engine *engine, Staging *staging, bool has_quorum) {
    auto_free char *top = staging_path(engine, NULL);

    /* Without quorum, what another process has staged may be about to be claimed. */
    bool own = staging->done || child_is_started(&staging->job);
    child_stop(&staging->job);
    *staging = (Staging){ 0 };
    if ((!own && !has_quorum) || access(top, F_OK) < 0)
        return;

    Error err;
    auto_fd int lock = restore_lock(engine, &err);
    if (lock >= 0 && (sweep(engine, NULL, &err) < 0 || erase_tree(top, &err) < 0))
        log_debug("%s", err.text);
}
