#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "engine/saving.h"

static int print_listing(Store *store, const char *name, bool as_json, Error *err) {
    auto_snapshots Snapshots snapshots = { 0 };
    auto_json json_object *listing = json_new_object();
    json_object *rows = json_set(listing, "snapshots", json_new_array());

    int r = snapshots_list(store, name, &snapshots, err);
    if (r < 0)
        return r;

    FOR_EACH (snapshot, &snapshots) {
        json_object *row = json_append(rows, json_new_object());
        auto_free char *url = snapshot_url(store, snapshot);

        json_set_string(row, "taken", date_text(snapshot->taken, DATE_RFC3339).text);
        json_set_string(row, "name", snapshot->name);
        json_set_string(row, "cluster_id", snapshot->cluster_id);
        json_set_u64(row, "revision", snapshot->revision);
        json_set_string(row, "url", url);
    }
    if (as_json)
        print_json(listing);
    else if (snapshots.count > 0)
        print_table(rows, "taken revision url");
    else
        printf("%s holds no snapshots.\n", store->url);
    return 0;
}

/* Only its owner may read it, and it gets its name only when it is whole. */
static int save_as_file(Engine *engine, const char *path, Error *err) {
    auto_free char *partial = str_printf("%s.part-XXXXXX", path);
    auto_snapshot_file SnapshotFile image = SNAPSHOT_FILE_EMPTY;

    int r = path_exists(path, err);
    if (r != 0)
        return r < 0 ? r : error_code(err, -EEXIST, "cannot create %s", path);

    auto_fd int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot create %s", path);

    progress_show("taking the snapshot");
    r = engine->ops->backups->take(engine, &image, err);
    if (r >= 0)
        r = file_range_pour(snapshot_file_content(&image), sink_to_fd, &fd, err);
    if (r >= 0)
        r = fsync(fd) < 0 ? error_errno(err, "cannot sync %s", path) : file_move(partial, path, err);
    progress_end();
    if (r < 0)
        (void) unlink(partial);
    else
        (void) puts(path);
    return r;
}

static int save_in_store(Engine *engine, Error *err) {
    auto_archive Archive archive = { 0 };

    progress_show("taking the snapshot and storing it");
    int r = archive_open(engine, &archive, err);
    unsigned tag = archive.newest.tag;
    if (r >= 0)
        r = archive_save(&archive, err);
    progress_end();
    if (archive.newest.tag != tag) {
        auto_free char *url = snapshot_url(archive.store, &archive.newest);
        (void) puts(url);
    }
    return r;
}

static int verify(Engine *engine, Error *err) {
    auto_snapshot_file SnapshotFile file = SNAPSHOT_FILE_EMPTY;
    auto_archive Archive archive = { 0 };

    progress_show("fetching the snapshot and restoring it on trial");
    int r = archive_open(engine, &archive, err);
    if (r >= 0)
        r = archive_verify(&archive, &file, err);
    progress_end();
    if (r >= 0)
        printf("%s restores.\nIt was taken at %s, and holds %s at revision %" PRIu64
               ".\nThe cluster's secrets are %ssaved with it.\n",
               file.origin, date_text(archive.newest.taken, DATE_RFC3339).text, file.contents, file.revision,
               file.secrets || !engine->ops->secrets->kind ? "" : "not ");
    return r;
}

static int work_on_member(ClusterSession *session, const Options *options, Error *err) {
    const Config *config = session->context.config;
    const char *url = backup_settings(session->engine).store;
    auto_store Store *store = NULL;

    if (!session->engine->ops->backups)
        return error_permanent(err, -EOPNOTSUPP, "muster takes no snapshots of %s; use its own tools",
                               config->cluster.type);
    if (!options->list && !str_eq(config->cluster.role, "voter"))
        return error_permanent(err, -EPERM, "a worker does not have the cluster's data; run this on a voter");
    if (options->argument)
        return save_as_file(session->engine, options->argument, err);
    if (!url)
        return error_permanent(err, -ENOENT, "there is no store for snapshots; set SnapshotStore=%s",
                               options->list || options->verify ? "" : ", or name a FILE");
    if (!options->list)
        return options->verify ? verify(session->engine, err) : save_in_store(session->engine, err);

    int r = store_open(url, config, &session->context.node, &store, err);
    return r < 0 ? r : print_listing(store, config->cluster.name, options->json, err);
}

int snapshot_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    if (options->list ? options->argument != NULL : options->store || options->json)
        return print_refusal(
            EX_USAGE, "--store and --json go with --list, and FILE without; see muster snapshot --help");

    if (options->verify && (options->list || options->argument))
        return print_refusal(EX_USAGE, "--verify goes without --list and FILE; see muster snapshot --help");

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = session.engine ? work_on_member(&session, options, &err)
                           : print_listing(session.rosters->store, NULL, options->json, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
