#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/random.h"
#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "cluster/operator.h"
#include "engine/restore.h"
#include "steps/cluster/leave.h"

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

/* A survivor may have been cut off for a long time before the others were lost. */
static char *find_newer_snapshot(const ClusterSession *session, const char *cluster_id, uint64_t revision) {
    const Config *config = session->context.config;
    const char *url = backup_settings(session->engine).store;
    auto_snapshots Snapshots snapshots = { 0 };
    auto_store Store *store = NULL;
    Error err;

    if (!url)
        return NULL;
    if (store_open(url, config, &session->context.node, &store, &err) < 0 ||
        snapshots_list(store, config->cluster.name, &snapshots, &err) < 0) {
        log_warning("cannot tell whether a snapshot is newer than this node's data: %s", err.text);
        return NULL;
    }

    const Snapshot *newest = snapshots_newest(&snapshots, cluster_id, time(NULL));
    return newest && newest->revision > revision ? snapshot_url(store, newest) : NULL;
}

static int fetch(Engine *engine, const char *source, SnapshotFile *image, Error *err) {
    bool is_relative = !str_eq(source, SNAPSHOT_LATEST) && !strstr(source, "://") && source[0] != '/';
    auto_free char *directory = is_relative ? getcwd(NULL, 0) : NULL;
    auto_free char *whole = directory ? path_join(directory, source) : str_dup(source);

    snapshot_file_clear(image);
    return restore_fetch(engine, whole, image, err);
}

/* Without a `source`: this node's own data or the latest snapshot, whichever is further on. */
static int obtain(ClusterSession *session, const Cluster *here, bool survivor, const char *source,
                  SnapshotFile *image, Error *err) {
    if (source ? !str_eq(source, OWN_DATA) : !survivor)
        return fetch(session->engine, source ?: SNAPSHOT_LATEST, image, err);
    if (!survivor)
        return error_permanent(err, -ENOENT,
                               "this node has no member's data; use muster restore " SNAPSHOT_LATEST);

    int r = session->engine->ops->backups->copy_own(session->engine, &here->data, image, err);
    if (r < 0 || source)
        return r;

    auto_free char *newer = find_newer_snapshot(session, here->data.cluster_id, image->revision);
    return newer ? fetch(session->engine, newer, image, err) : 0;
}

/* The old data may be set aside by now, and a second run must not fall back on an older snapshot. */
static bool is_under_way(const ClusterSession *session, const Cluster *here, bool survivor) {
    const Roster *roster = session->roster;

    return roster && roster->phase == CLAIMED && roster->restoring && !survivor &&
           roster_find_node(roster, session->engine->node_id) &&
           (restore_is_staged(session->engine, roster) ||
            (here->data.present && str_eq(here->stamp.generation, roster->generation)));
}

/* Fetching may have taken long, and the operator may have too. */
static int stage_and_claim(ClusterSession *session, const SnapshotFile *image, Error *err) {
    auto_free char *generation = random_token();
    auto_free char *previous = str_dup(session->roster ? session->roster->generation : NULL);
    uint64_t floor = 0;

    int r = restore_stage(session->engine, image, generation, session->roster, &floor, err);
    if (r >= 0)
        r = session_check_lost(session, err);
    if (r < 0)
        return r;
    if (!str_eq(previous, session->roster ? session->roster->generation : NULL))
        return error_set(err, -EAGAIN, "another founding has begun meanwhile; look at muster members");

    r = operator_restore(session->engine, session->roster, generation, floor, err);
    return r < 0 ? r : leave_cancel(&session->context.paths, err);
}

static int restore(ClusterSession *session, const Options *options, Error *err) {
    const char *name = session->context.config->cluster.name;
    auto_cluster Cluster *here = cluster_new(session->engine);
    auto_snapshot_file SnapshotFile image = SNAPSHOT_FILE_EMPTY;

    int r = session_check_lost(session, err);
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
    if ((!options->argument || str_eq(options->argument, OWN_DATA)) &&
        is_under_way(session, here, survivor)) {
        (void) puts("A restore is already claimed for this node; " FOLLOW_IT);
        return leave_cancel(&session->context.paths, err);
    }

    r = obtain(session, here, survivor, options->argument, &image, err);
    if (r < 0)
        return r;
    session_warn_of_unproven(session);
    if (!confirm(options,
                 "This node will found cluster %s anew from %s, at revision %" PRIu64
                 ". Whatever was written "
                 "later is not in it. Every member of the old cluster will set its data aside and join.",
                 name, image.origin, image.revision))
        return -ECANCELED;

    /* The new cluster takes its CA from the store, which may have lost it. */
    if (survivor && session->roster->phase == FORMED)
        r = session->engine->ops->secrets->publish(session->engine, session->roster->generation, err);
    if (r >= 0)
        r = stage_and_claim(session, &image, err);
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
                ? restore(&session, options, &err)
                : error_permanent(&err, -EOPNOTSUPP, "muster restores etcd only; use %s's own tools",
                                  session.engine->ops->type);
    if (r == -ECANCELED)
        return EXIT_FAILURE;
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
