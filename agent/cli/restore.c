#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "cluster/operator.h"
#include "engine/restore.h"
#include "engine/secrets.h"
#include "maintenance/restore_decide.h"
#include "steps/cluster/fresh_start.h"

#define OWN_DATA "local"
#define FOLLOW_IT "muster status follows it. Any other voter that has signalled failure needs muster up."

/* A founder that died right after its commit has not sealed its data yet. */
static bool has_member_data(const ClusterSession *session, const Cluster *here, DataFact data) {
    const Voter *entry = roster_find_member(session->roster, here->data.member_id);

    return data >= DATA_OWN && (here->stamp.sealed || (entry && entry->state == VOTER_MEMBER));
}

/* Whatever would make the agent refuse to act on the claim is found before there is one. */
static int check_own_data(const ClusterSession *session, const Cluster *here, DataFact data, Error *err) {
    const char *directory = session->engine->ops->service->data_directory(session->context.config);
    const char *id = here->data.cluster_id;
    const Roster *roster = session->roster;

    if (data == DATA_UNKNOWN) {
        *err = here->data_problem;
        return -EAGAIN;
    }
    if (data == DATA_FOREIGN)
        return error_permanent(err, -EEXIST, "%s holds data that muster did not make; move it away",
                               directory);
    if (!has_member_data(session, here, data))
        return 0;
    if (!roster_names(roster, id) && !roster_supersedes(roster, id))
        return error_permanent(err, -EEXIST,
                               "the data in %s belongs to cluster %s, which the roster in %s does not name; "
                               "correct Store=, or move the data away",
                               directory, id, session->rosters->name);
    return 0;
}

/* What this node has found out. */
typedef struct Restore {
    ClusterSession *session;
    RestoreFacts facts;
    Survivors survivors;
    StrList set_aside;     /* directories, oldest first */
    const char *directory; /* with the lost cluster's data, or NULL */
    char *newest_snapshot; /* of that cluster */
    SnapshotFile file;
} Restore;

static void restore_clear(Restore *restore) {
    survivors_clear(&restore->survivors);
    strlist_clear(&restore->set_aside);
    free(restore->newest_snapshot);
    snapshot_file_clear(&restore->file);
}

static const char *lost_cluster_id(const Roster *roster) {
    return !roster ? "" : roster->phase == FORMED ? roster->cluster_id : roster->supersedes;
}

static void find_set_aside(Restore *restore, const char *data_directory) {
    Engine *engine = restore->session->engine;
    auto_free char *home = stamp_directory(data_directory);
    auto_free char *top = path_join(home, "set-aside");
    auto_strlist StrList names = { 0 };

    (void) directory_list(top, &names, &(Error){ 0 });
    FOR_EACH (name, &names)
        strlist_addf(&restore->set_aside, "%s/%s", top, *name);
    FOR_EACH (path, &restore->set_aside) {
        char id[ID_SIZE];
        engine->ops->backups->identify(engine, *path, id);
        if (id[0] && str_eq(id, lost_cluster_id(restore->session->roster)))
            restore->directory = *path;
    }
}

static void find_survivors(Restore *restore) {
    Engine *engine = restore->session->engine;
    const Roster *roster = restore->session->roster;

    if (!roster || roster->phase != FORMED)
        return;
    FOR_EACH (voter, &roster->voters) {
        Position position = { 0 };
        if (voter->state == VOTER_JOINING || endpoint_equal(&voter->endpoint, &engine->self) ||
            operator_probe(voter) != PEER_IN_CLUSTER)
            continue;

        Survivor *survivor = APPEND(&restore->survivors);
        (void) engine->ops->backups->locate(engine, &voter->endpoint, &position, &(Error){ 0 });
        STR_COPY(survivor->node, voter->node);
        survivor->revision = position.revision;
    }
}

static void find_newest_snapshot(Restore *restore) {
    const Context *context = &restore->session->context;
    const char *url = backup_settings(restore->session->engine).store;
    auto_snapshots Snapshots snapshots = { 0 };
    auto_store Store *store = NULL;
    Error err;

    if (!url)
        return;
    if (store_open(url, context->config, &context->node, &store, &err) < 0 ||
        snapshots_list(store, context->config->cluster.name, &snapshots, &err) < 0) {
        log_warning("cannot tell whether a snapshot is newer than this node's data: %s", err.text);
        return;
    }

    const Snapshot *newest = snapshots_newest(&snapshots, restore->file.cluster_id, time(NULL));
    restore->newest_snapshot = newest ? snapshot_url(store, newest) : NULL;
    restore->facts.snapshot_revision = newest ? newest->revision : 0;
}

static int copy_data(Restore *restore, const char *directory, Error *err) {
    Engine *engine = restore->session->engine;
    SnapshotFile *file = &restore->file;

    progress_show("copying the data");
    int r = engine->ops->backups->copy_data(engine, directory, file, err);
    progress_end();
    engine->ops->backups->identify(engine, directory, file->cluster_id);
    if (directory == restore->directory && !file->cluster_id[0])
        STR_COPY(file->cluster_id, lost_cluster_id(restore->session->roster));
    if (!str_eq(directory, engine->ops->service->data_directory(engine->config)))
        str_replace(&file->origin, directory);
    return r;
}

static int fetch(Restore *restore, const char *source, Error *err) {
    bool is_relative = !str_eq(source, SNAPSHOT_LATEST) && !strstr(source, "://") && source[0] != '/';
    auto_free char *directory = is_relative ? getcwd(NULL, 0) : NULL;
    auto_free char *whole = directory ? path_join(directory, source) : str_dup(source);
    auto_free char *state = path_join(whole, restore->session->engine->ops->backups->state_name);

    snapshot_file_clear(&restore->file);
    if (whole[0] == '/' && access(state, F_OK) == 0)
        return copy_data(restore, whole, err);

    progress_show("fetching the snapshot");
    int r = restore_fetch(restore->session->engine, whole, &restore->file, err);
    progress_end();
    return r;
}

static int obtain(Restore *restore, const char *source, Error *err) {
    RestoreFacts *facts = &restore->facts;

    if (restore_decide(facts, err) == RESTORE_COPY_DATA) {
        int r = copy_data(restore, restore->directory, err);
        if (r < 0)
            return r;
        facts->data_copied = true;
        facts->data_revision = restore->file.revision;
        find_newest_snapshot(restore);
    }
    switch (restore_decide(facts, err)) {
    case RESTORE_FROM_DATA:
        if (facts->snapshot_revision > facts->data_revision)
            log_warning("passing over the snapshot %s, which is further on", restore->newest_snapshot);
        return 0;
    case RESTORE_FROM_NEWER_SNAPSHOT:
    case RESTORE_FROM_LATEST:
    case RESTORE_FROM_NAMED:
        return fetch(restore, source ?: restore->newest_snapshot ?: SNAPSHOT_LATEST, err);
    default:
        return -ENOENT;
    }
}

static int weigh_alternatives(Restore *restore, Error *err) {
    find_survivors(restore);

    SurvivorVerdict verdict = restore_weigh_survivors(&restore->facts, restore->file.revision, err);
    if (verdict == SURVIVOR_PREFERRED)
        return error_permanent(err, -EEXIST, "%s. To go on without it, name a source: muster restore %s",
                               err->text, restore->facts.has_data ? OWN_DATA : SNAPSHOT_LATEST);
    if (verdict == SURVIVOR_PASSED_OVER)
        log_warning("%s", err->text);
    if (restore->facts.has_data && restore->facts.wish == WISH_NAMED &&
        !str_eq(restore->directory, restore->file.origin))
        log_warning("passing over the data in %s, which may be newer", restore->directory);
    FOR_EACH (path, &restore->set_aside)
        if (*path != restore->directory && !str_eq(*path, restore->file.origin))
            log_info("passing over the data that was set aside in %s", *path);
    return 0;
}

static bool is_under_way(const ClusterSession *session, const Cluster *here, bool survivor) {
    const Roster *roster = session->roster;

    return roster && roster->phase == CLAIMED && roster->restoring && !survivor &&
           roster_find_node(roster, session->engine->node_id) &&
           (restore_is_staged(session->engine, roster) ||
            (here->data.present && str_eq(here->stamp.generation, roster->generation)));
}

/* Fetching may have taken long, and the operator may have too. */
static int stage_and_claim(ClusterSession *session, const SnapshotFile *file, Error *err) {
    auto_free char *generation = random_token();
    auto_free char *previous = str_dup(session->roster ? session->roster->generation : NULL);
    uint64_t floor = 0;

    int r = restore_stage(session->engine, file, generation, session->roster, &floor, err);
    if (r >= 0)
        r = session_check_lost(session, err);
    if (r < 0)
        return r;
    if (!str_eq(previous, session->roster ? session->roster->generation : NULL))
        return error_set(err, -EAGAIN, "another founding has begun meanwhile; look at muster members");

    r = operator_restore(session->engine, session->roster, generation, file->cluster_id, floor, err);
    return r < 0 ? r : fresh_start_order(&session->context.paths, err);
}

static int found_anew(ClusterSession *session, const Options *options, Error *err) {
    const char *name = session->context.config->cluster.name;
    auto_cluster Cluster *here = cluster_new(session->engine);
    const char *directory = cluster_data_directory(here), *source = options->argument;
    CLEANUP(restore_clear) Restore restore = { session, .file = SNAPSHOT_FILE_EMPTY };

    progress_show("making sure that the cluster is lost");
    int r = session_check_lost(session, err);
    progress_end();
    if (r < 0)
        return r;

    DataFact data = cluster_observe_data(here);
    r = check_own_data(session, here, data, err);
    auto_fd int lock = r < 0 ? r : restore_lock(session->engine, err);
    if (lock < 0)
        return lock;

    bool survivor =
        has_member_data(session, here, data) &&
        (session->roster->phase != FORMED || str_eq(session->roster->cluster_id, here->data.cluster_id));
    find_set_aside(&restore, directory);
    restore.directory = survivor ? directory : restore.directory;
    restore.facts = (RestoreFacts){ .wish = !source                    ? WISH_BEST
                                            : str_eq(source, OWN_DATA) ? WISH_OWN_DATA
                                                                       : WISH_NAMED,
                                    .under_way = is_under_way(session, here, survivor),
                                    .has_data = restore.directory != NULL,
                                    .survivors = &restore.survivors };
    if (restore_decide(&restore.facts, err) == RESTORE_LET_RUN) {
        (void) puts("A restore is already claimed for this node; " FOLLOW_IT);
        return fresh_start_order(&session->context.paths, err);
    }

    r = obtain(&restore, source, err);
    if (r >= 0)
        r = weigh_alternatives(&restore, err);
    if (r < 0)
        return r;
    session_warn_of_unproven(session);
    if (!confirm(options,
                 "This node will found cluster %s anew from %s, at revision %" PRIu64
                 ". Whatever was written "
                 "later is not in it. Every member of the old cluster will set its data aside and join.",
                 name, restore.file.origin, restore.file.revision))
        return -ECANCELED;
    log_info("going on from %s, at revision %" PRIu64, restore.file.origin, restore.file.revision);

    /* The new cluster takes its CA from the store, which may have lost it. */
    auto_free char *secrets = engine_secrets_path(session->engine);
    if (survivor && session->roster->phase == FORMED && access(secrets, F_OK) == 0)
        r = session->engine->ops->secrets->publish(session->engine, session->roster->generation, err);
    progress_show("preparing the new cluster's data");
    if (r >= 0)
        r = stage_and_claim(session, &restore.file, err);
    progress_end();
    if (r >= 0)
        (void) puts("The restore is claimed for this node; " FOLLOW_IT);
    return r;
}

int restore_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = session.engine->ops->backups
                ? found_anew(&session, options, &err)
                : error_permanent(&err, -EOPNOTSUPP, "muster cannot restore %s; use its own tools",
                                  session.engine->ops->type);
    if (r == -ECANCELED)
        return EXIT_FAILURE;
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
