#include <stdio.h>

#include "base/erase.h"
#include "cli/confirm.h"
#include "cli/leftovers.h"
#include "cli/output.h"
#include "cli/units.h"
#include "cli/verbs.h"
#include "engine/registry.h"
#include "roster/stamp.h"
#include "steps/cluster/node_host.h"
#include "steps/config/sources.h"
#include "steps/run/runtime.h"
#include "steps/step.h"
#include "steps/table.h"

/* What the node ran with, which is what says where its data is. */
static int load_configuration(Context *context, const char *config_file, Error *err) {
    auto_sources Sources sources = { 0 };

    if (config_file || systemd_runs_the_steps(&context->paths) ||
        boot_sources_load(&context->paths, &sources, err) < 0) {
        sources_clear(&sources);
        int r = sources_gather_offline(&context->paths, config_file, &sources, err);
        if (r < 0)
            return r;
    }
    return sources_check(&sources, &context->config, err);
}

/* Appends the other voters of the cluster that this node is a member of. */
static int find_fellow_voters(Context *context, StrList *others, Error *err) {
    const Config *config = context->config;
    auto_roster Roster *roster = NULL;
    EngineData data = { 0 };
    Engine *engine = NULL;

    if (!config->cluster.store)
        return 0;

    auto_free char *stamp = stamp_path(engine_find(config->cluster.type)->service->data_directory(config));
    int r = path_exists(stamp, err);
    if (r <= 0)
        return r;
    r = context_identify(context, err);
    if (r < 0)
        return r;

    auto_node_host NodeHost *node_host = node_host_new(config, &context->node, &context->paths, NULL);
    r = node_host_engine(node_host, &engine, err);
    if (r < 0)
        return r;

    bool data_is_known = engine->ops->service->read_data(engine, &data, err) >= 0;
    if (data_is_known && !data.present)
        return 0;
    r = engine->rosters->ops->read(engine->rosters, &roster, err);
    if (r == STORE_ABSENT)
        return error_set(err, -ENOENT, "it has cluster data, but %s has no roster", engine->rosters->name);
    if (r < 0)
        return r;

    /* A worker has no entry, and nor has a voter yet after the roster was written again. */
    if (!data_is_known || str_eq(data.cluster_id, roster->cluster_id))
        FOR_EACH (voter, &roster->voters)
            if (!str_eq(voter->node, context->node.id))
                strlist_add(others, voter->node);
    return 0;
}

static int refuse_a_member(Context *context, Error *err) {
    auto_strlist StrList others = { 0 };

    int r = find_fellow_voters(context, &others, err);
    if (r < 0)
        return error_wrap(err, r,
                          "cannot tell whether this node is a member, which needs muster leave first");
    if (others.count == 0)
        return 0;

    auto_free char *names = strlist_join(&others, ", ");
    return error_permanent(err, -EBUSY,
                           "this node is a member of cluster %s, with %s; run muster leave first",
                           context->config->cluster.name, names);
}

static void describe(const Leftovers *leftovers, bool stays, const char *heading, Buffer *out) {
    FOR_EACH (leftover, leftovers) {
        auto_free char *path = str_visible(leftover->path);
        if (leftover->stays != stays)
            continue;
        buffer_printf(out, "%s  %s: %s\n", heading, path, leftover->remark);
        heading = "";
    }
}

static void describe_what_stays(const Context *context, const Leftovers *leftovers, Buffer *out) {
    buffer_add_text(out, "Left alone:\n  the configuration files, the journal and the data volumes\n");
    describe(leftovers, true, "", out);
    if (context->config->cluster.store)
        buffer_printf(out, "  %s: the roster and the secrets; muster forget discards a roster\n",
                      context->config->cluster.store);
}

static bool is_agreed(const Options *options, const Context *context, const Leftovers *leftovers) {
    auto_buffer Buffer text = { 0 };

    describe(leftovers, false, "To be deleted for good:\n", &text);
    describe_what_stays(context, leftovers, &text);
    return confirm(options, "%sThis %sclears this boot's records.", buffer_text(&text),
                   systemd_runs_the_steps(&context->paths) ? "stops muster and its engine, and " : "");
}

/* A socket that is left listening would start the engine again. */
static int stop_everything(const Context *context, Error *err) {
    const EngineOps *engine = engine_find(context->config->cluster.type);
    auto_systemd Systemd *systemd = systemd_new();
    auto_strlist StrList units = { 0 };

    int r = units_stop_steps(systemd, err);
    if (r >= 0 && engine) {
        r = systemd_get_list(systemd, engine->service->unit, "Unit", "TriggeredBy", &units, err);
        strlist_add(&units, engine->service->unit);
    }
    FOR_EACH (unit, &units)
        if (r >= 0)
            r = units_stop_alone(systemd, *unit, err);
    return r;
}

static int erase(const Context *context, const Leftovers *leftovers, Error *err) {
    FOR_EACH (leftover, leftovers) {
        auto_free char *path = str_visible(leftover->path);
        if (leftover->stays)
            continue;

        int r = erase_tree(leftover->path, err);
        if (r < 0)
            return r;
        printf("Deleted %s: %s\n", path, leftover->remark);
    }
    return access(context->paths.runtime, F_OK) < 0 ? 0 : steps_forget_boot(&context->paths, err);
}

/* The node may have joined, or written more, while the question stood. Nothing goes that was not shown. */
static int check_unchanged(Context *context, const Leftovers *agreed, Error *err) {
    auto_leftovers Leftovers now = { 0 };

    int r = refuse_a_member(context, err);
    if (r >= 0)
        r = leftovers_find(context, &now, err);
    if (r >= 0 && now.count > agreed->count)
        return error_set(err, -EAGAIN, "the node wrote more files meanwhile; run muster clean again");
    return r;
}

int clean_verb(const Options *options) {
    auto_context Context context = { .paths = paths_find_active() };
    auto_leftovers Leftovers leftovers = { 0 };
    auto_buffer Buffer stays = { 0 };
    Error err = { 0 };

    if (load_configuration(&context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = refuse_a_member(&context, &err);
    if (r >= 0 && supervisor_is_running(&context.paths))
        r = error_set(&err, -EBUSY, "muster run is using %s; stop it first", context.paths.runtime);
    if (r >= 0)
        r = leftovers_find(&context, &leftovers, &err);
    if (r < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!is_agreed(options, &context, &leftovers))
        return EXIT_FAILURE;

    if (systemd_runs_the_steps(&context.paths) && stop_everything(&context, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (check_unchanged(&context, &leftovers, &err) < 0) {
        error_prefix(&err, "muster is stopped, but nothing was deleted");
        return print_failure(&err, EXIT_FAILURE);
    }
    if (erase(&context, &leftovers, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    describe_what_stays(&context, &leftovers, &stays);
    printf("%sShut down and take the image now: starting muster again makes new state.\n",
           buffer_text(&stays));
    return EXIT_SUCCESS;
}
