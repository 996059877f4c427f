#include <stdio.h>

#include "base/log.h"
#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"

static const char *or_null(const char *text) {
    return str_empty(text) ? NULL : text;
}

static void add_row(json_object *rows, const Member *member, const Voter *entry) {
    json_object *row = json_append(rows, json_new_object());

    json_set_string(row, "node", or_null(entry ? entry->node : member->node));
    json_set_string(row, "member_id", or_null(member->id));
    json_set_string(row, "address", or_null(member->endpoint.address));
    json_set_string(row, "role", role_name(member->role));
    json_set_bool(row, "leader", member->leader);
    json_set_string(row, "health",
                    member->health == MEMBER_UP     ? "up"
                    : member->health == MEMBER_DOWN ? "down"
                                                    : "unknown");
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
            Member unlisted = { .endpoint = entry->endpoint, .health = MEMBER_UNKNOWN };
            STR_COPY(unlisted.id, entry->member_id);
            if (!strlist_has(&listed, entry->member_id))
                add_row(rows, &unlisted, entry);
        }
}

int members_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    auto_members Members members = { 0 };
    auto_json json_object *listing = json_new_object();
    json_object *rows = json_set(listing, "members", json_new_array());
    Error err = { 0 };

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = session_read_roster(&session, &err);
    const Roster *roster = r < 0 ? NULL : session.roster;
    if (session.engine) {
        if (r < 0)
            log_warning("%s", err.text);
        r = session.engine->ops->membership->members(session.engine, roster, &members, &err);
        if (r < 0)
            error_prefix(&err, "cannot ask the cluster");
    }

    /* Without quorum the roster's entries are still worth showing. */
    add_rows(rows, &members, roster);
    if (options->json && (r >= 0 || json_count(rows) > 0))
        print_json(listing);
    else if (json_count(rows) > 0)
        print_table(rows, "node member_id address role leader health roster");
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
