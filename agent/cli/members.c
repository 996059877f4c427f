#include <stdio.h>

#include "base/log.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "steps/host.h"
#include "store/store.h"

static const char *or_null(const char *text) {
    return str_empty(text) ? NULL : text;
}

static void add_row(json_object *rows, const Member *member, const Voter *entry) {
    json_object *row = json_append(rows, json_new_object());

    json_set_string(row, "node", or_null(entry ? entry->node : member->node));
    json_set_string(row, "member_id", or_null(member->id));
    json_set_string(row, "address", or_null(member->endpoint.address));
    json_set_string(row, "role", member->role);
    json_set_bool(row, "leader", member->leader);
    json_set_string(row, "health", member->health);
    json_set_string(row, "roster", entry ? voter_state_name(entry->state) : NULL);
}

/* The cluster's members, then the roster's entries that are not among them. */
static void add_rows(json_object *rows, const Members *members, const Roster *roster) {
    auto_strlist StrList listed = { 0 };

    FOR_EACH (member, members) {
        add_row(rows, member, roster_find_member(roster, member->id));
        strlist_add(&listed, member->id);
    }
    if (roster)
        FOR_EACH (entry, &roster->voters) {
            Member unlisted = { .endpoint = entry->endpoint, .health = "unknown" };
            STR_COPY(unlisted.id, entry->member_id);
            if (!strlist_has(&listed, entry->member_id))
                add_row(rows, &unlisted, entry);
        }
}

static int require_roster(Store *store, Roster **ret, Error *err) {
    int r = roster_read(store, ret, err);

    return r == STORE_ABSENT ? error_set(err, -ENOENT, "%s has no roster", store->url) : r;
}

static int list_from_store(Context *context, const char *url, json_object *rows, Error *err) {
    auto_store Store *store = NULL;
    auto_roster Roster *roster = NULL;

    int r = store_open(url, context->config, &context->node, &store, err);
    if (r >= 0)
        r = require_roster(store, &roster, err);
    if (r >= 0)
        add_rows(rows, &(Members){ 0 }, roster);
    return r;
}

static int list_from_cluster(Context *context, json_object *rows, Error *err) {
    auto_members Members members = { 0 };
    auto_roster Roster *roster = NULL;
    Engine *engine = NULL;

    if (!context->config->cluster.type)
        return error_fatal(err, -ENOENT,
                           "no [Cluster] is configured here; name one with --config or --store");

    auto_machinery Machinery *machinery =
        machinery_new(context->config, &context->node, &context->paths, NULL);
    int r = machinery_engine(machinery, &engine, err);
    if (r < 0)
        return r;
    if (require_roster(engine->store, &roster, err) < 0)
        log_warning("%s", err->text);

    r = engine->ops->members(engine, roster, &members, err);
    add_rows(rows, &members, roster);
    return r < 0 ? error_wrap(err, r, "cannot ask the cluster") : 0;
}

int members_verb(const Options *options) {
    auto_context Context context = { 0 };
    auto_json json_object *listing = json_new_object();
    json_object *rows = json_set(listing, "members", json_new_array());
    Error err = { 0 };

    if (context_load_config(&context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = context_identify(&context, &err);
    if (r >= 0)
        r = options->store ? list_from_store(&context, options->store, rows, &err)
                           : list_from_cluster(&context, rows, &err);

    /* Without quorum the roster's entries are still worth showing. */
    if (options->json && (r >= 0 || json_count(rows) > 0))
        print_json(listing);
    else if (json_count(rows) > 0)
        print_table(rows, "node member_id address role leader health roster");
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
