#include <stdio.h>
#include <sys/stat.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/storeless/bundle.h"
#include "cluster/storeless/storeless.h"

/* A shell creates the file with the user's umask. */
static int keep_output_private(Error *err) {
    struct stat st;

    if (fstat(STDOUT_FILENO, &st) == 0 && S_ISREG(st.st_mode) && (st.st_mode & 077) &&
        fchmod(STDOUT_FILENO, 0600) < 0)
        return error_errno(err, "others can read the output file, and its mode cannot be changed");
    return 0;
}

/* Without a store, the member itself is the only source. */
static int refresh_local_secrets(ClusterSession *session, Error *err) {
    Engine *engine = session->engine;
    EngineData data;

    int r = engine->ops->service->read_data(engine, &data, err);
    if (r >= 0 && (!data.present || !str_eq(engine->config->cluster.role, "voter")))
        return error_permanent(err, -ENOENT,
                               "this node is no voter of a cluster; export the secrets on one that is");
    if (r >= 0)
        r = session_read_roster(session, err);
    if (r >= 0 && session->roster->phase == FORMED && !str_eq(session->roster->cluster_id, data.cluster_id))
        return error_permanent(err, -EEXIST, "this node is not in its peers' cluster; see muster status");
    return r < 0 ? r : engine->ops->secrets->publish(engine, session->roster->generation, err);
}

static int export_secrets(ClusterSession *session, SecretsAudience audience, Error *err) {
    auto_json json_object *bundle = NULL;

    int r = session->engine && cluster_is_storeless(session->context.config)
                ? refresh_local_secrets(session, err)
                : session_read_roster(session, err);
    if (r >= 0 && session->roster->phase != FORMED)
        return error_set(err, -EAGAIN, "cluster %s is still being founded", session->roster->name);
    if (r >= 0)
        r = bundle_export(session->rosters, session->roster, audience, &bundle, err);
    if (r >= 0 && (r = keep_output_private(err)) >= 0)
        (void) puts(json_text(bundle));
    return r;
}

static int import_secrets(ClusterSession *session, Error *err) {
    const Config *config = session->context.config;
    auto_json json_object *bundle = NULL;
    auto_buffer Buffer text = { 0 };

    if (!cluster_is_storeless(config))
        return error_permanent(
            err, -EINVAL, "only a node with Store=none imports secrets; this one reads them from its store");

    int r = fd_read_all(STDIN_FILENO, "standard input", BUNDLE_SIZE_MAX, &text, err);
    if (r >= 0 && (r = bundle_parse(&text, &config->cluster, &bundle, err)) < 0)
        return error_wrap(err, r, "standard input");
    if (r >= 0 && (r = storeless_import(session->rosters, bundle, err)) >= 0)
        printf("Imported the secrets of cluster %s (id %s).\n", config->cluster.name,
               bundle_cluster_id(bundle));
    return r;
}

static const char *misuse(const Options *options) {
    if (str_eq(options->argument, "export"))
        return isatty(STDOUT_FILENO)
                   ? "the secrets are not shown on a terminal; send them to a file or a pipe"
                   : NULL;
    if (!str_eq(options->argument, "import"))
        return "expected muster secrets export or muster secrets import";
    if (options->store || options->workers)
        return "--store and --workers go with muster secrets export";
    return isatty(STDIN_FILENO) ? "give the output of muster secrets export on standard input" : NULL;
}

int secrets_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    if (misuse(options))
        return print_refusal(EX_USAGE, "%s", misuse(options));

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = str_eq(options->argument, "import")
                ? import_secrets(&session, &err)
                : export_secrets(&session, options->workers ? SECRETS_OF_WORKERS : SECRETS_OF_VOTERS, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
