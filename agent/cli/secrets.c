#include <stdio.h>
#include <sys/stat.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/storeless/bundle.h"
#include "cluster/storeless/storeless.h"
#include "engine/registry.h"

/* A shell creates the file with the user's umask. */
static int print_privately(json_object *bundle, Error *err) {
    struct stat st;

    if (fstat(STDOUT_FILENO, &st) == 0 && S_ISREG(st.st_mode) && (st.st_mode & 077) &&
        fchmod(STDOUT_FILENO, 0600) < 0)
        return error_errno(err, "others can read the output file, and its mode cannot be changed");
    return puts(json_text(bundle)) < 0 || fflush(stdout) != 0 ? error_errno(err, "cannot write the secrets")
                                                              : 0;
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
    return r < 0 ? r : print_privately(bundle, err);
}

static int require_storeless(const Config *config, const char *deed, Error *err) {
    return cluster_is_storeless(config)
               ? 0
               : error_permanent(err, -EINVAL,
                                 "only a node with Store=none %s; this one reads them from its store", deed);
}

static int read_input(const Config *config, json_object **ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = fd_read_all(STDIN_FILENO, "standard input", BUNDLE_SIZE_MAX, &text, err);
    if (r >= 0 && (r = bundle_parse(&text, &config->cluster, ret, err)) < 0)
        return error_wrap(err, r, "standard input");
    return r;
}

static int make_secrets(const Config *config, json_object **ret, Error *err) {
    Host host = { .clock = clock_of_system() };
    const Engine base = { engine_find(config->cluster.type), config, .node_id = "", .host = &host };
    Engine *engine = base.ops->open(&base);

    int r = bundle_create(engine, ret, err);
    base.ops->close(engine);
    return r;
}

/* These need only the configuration, and so run on any machine. */
static int prepare_secrets(const Options *options) {
    auto_context Context context = { 0 };
    auto_json json_object *bundle = NULL;
    Error err = { 0 };

    if (context_load_config(&context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = require_storeless(context.config, "is given secrets", &err);
    if (r >= 0 && str_eq(options->argument, "new"))
        r = make_secrets(context.config, &bundle, &err);
    else if (r >= 0 && (r = read_input(context.config, &bundle, &err)) >= 0)
        r = bundle_keep_workers_part(bundle, &err);
    return r < 0 || print_privately(bundle, &err) < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

static int import_secrets(ClusterSession *session, Error *err) {
    const Config *config = session->context.config;
    auto_json json_object *bundle = NULL;

    int r = require_storeless(config, "imports secrets", err);
    if (r >= 0)
        r = read_input(config, &bundle, err);
    if (r >= 0 && (r = storeless_import(session->rosters, bundle, err)) >= 0)
        printf("Imported the secrets of cluster %s (id %s).\n", config->cluster.name,
               bundle_cluster_id(bundle) ?: "not known yet");
    return r;
}

static const char *misuse(const Options *options) {
    const char *action = options->argument ?: "";

    if (!STR_IN(action, "new", "for-workers", "export", "import"))
        return "expected muster secrets new, for-workers, export or import";
    if (!str_eq(action, "export") && (options->store || options->workers))
        return "--store and --workers go with muster secrets export";
    if (!str_eq(action, "import") && isatty(STDOUT_FILENO))
        return "the secrets are not shown on a terminal; send them to a file or a pipe";
    if (STR_IN(action, "import", "for-workers") && isatty(STDIN_FILENO))
        return "give the output of muster secrets new or export on standard input";
    return NULL;
}

int secrets_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    if (misuse(options))
        return print_refusal(EX_USAGE, "%s", misuse(options));
    if (STR_IN(options->argument, "new", "for-workers"))
        return prepare_secrets(options);

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = str_eq(options->argument, "import")
                ? import_secrets(&session, &err)
                : export_secrets(&session, options->workers ? SECRETS_OF_WORKERS : SECRETS_OF_VOTERS, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
