#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "engine/inspect.h"
#include "engine/registry.h"

/* All that is known of the cluster. */
typedef struct Picture {
    const Roster *roster; /* or NULL */
    Members members;      /* as a quorum lists them, and then the roster's other entries */
    size_t listed;        /* by that quorum */
    MemberStates states;  /* of the members that are no workers, in their order */
} Picture;

static void picture_clear(Picture *picture) {
    members_clear(&picture->members);
    member_states_clear(&picture->states);
}

static void add_unlisted_entries(Picture *picture) {
    FOR_EACH (entry, &picture->roster->voters) {
        bool listed = false;
        for (size_t i = 0; i < picture->listed; i++)
            listed |= str_eq(picture->members.items[i].id, entry->member_id);
        if (listed)
            continue;

        Member *member = APPEND(&picture->members);
        member->endpoint = entry->endpoint;
        STR_COPY(member->id, entry->member_id);
        STR_COPY(member->node, entry->node);
    }
}

static void ask_each(ClusterSession *session, Picture *picture) {
    const EngineOps *engine = session->engine   ? session->engine->ops
                              : picture->roster ? engine_find(picture->roster->type)
                                                : NULL;
    const InspectOps *ops = engine ? engine->inspection : NULL;
    auto_access Access access = { 0 };
    Error err = { 0 };

    FOR_EACH (member, &picture->members)
        if (member->role != ROLE_WORKER) {
            MemberState *state = APPEND(&picture->states);
            state->endpoint = member->endpoint;
            STR_COPY(state->id, member->id);
        }
    if (picture->states.count == 0)
        return;
    if (ops && inspect_get_access(session->engine, session->rosters, picture->roster, &access, &err) < 0) {
        log_warning("showing only whose port is open: %s", err.text);
        ops = NULL;
    }
    inspect_members(ops, ops ? &access : &(Access){ 0 }, &picture->states);
}

/* A quorum's word comes first. Silence may be a firewall's, unless another member can be reached. */
static const char *health_of(const Picture *picture, const Member *member, const MemberState *state) {
    bool in_reach = false;

    FOR_EACH (other, &picture->states)
        in_reach |= other->reach >= REACH_LISTENS;
    if (picture->listed > 0)
        return member->health == MEMBER_UP ? "up" : member->health == MEMBER_DOWN ? "down" : "unknown";
    return state->reach == REACH_SERVES                                                 ? "up"
           : state->reach == REACH_NO_LEADER                                            ? "no-leader"
           : state->reach == REACH_ABSENT || (state->reach == REACH_SILENT && in_reach) ? "down"
                                                                                        : "unknown";
}

static void set_text(json_object *row, const char *key, const char *text) {
    json_set_string(row, key, str_empty(text) ? NULL : text);
}

static void set_number(json_object *row, const char *key, uint64_t number) {
    if (number > 0)
        json_set_u64(row, key, number);
    else
        json_set_string(row, key, NULL);
}

static void add_row(json_object *rows, const Picture *picture, const Member *member,
                    const MemberState *state) {
    const Voter *entry = roster_find_member(picture->roster, member->id);
    json_object *row = json_append(rows, json_new_object());

    if (!entry && member >= picture->members.items + picture->listed)
        entry = roster_find_node(picture->roster, member->node);
    set_text(row, "node", entry ? entry->node : member->node);
    set_text(row, "member_id", member->id);
    set_text(row, "address", member->endpoint.address);
    set_text(row, "role", role_name(picture->listed > 0 ? member->role : state->role));
    json_set_bool(row, "leader", picture->listed > 0 ? member->leader : state->leads);
    set_text(row, "health", health_of(picture, member, state));
    set_text(row, "roster", entry ? voter_state_name(entry->state) : NULL);
    if (member->role == ROLE_WORKER)
        set_text(row, "answers", NULL);
    else
        json_set_bool(row, "answers", state->reach >= REACH_LISTENS);
    set_text(row, "version", state->version[0] ? state->version : member->version);
    set_number(row, "revision", state->revision);
    set_number(row, "index", state->index);
    set_number(row, "size_bytes", state->size);
    set_number(row, "quota_bytes", state->quota);
    set_text(row, "alarm", state->alarm);
    set_number(row, "certificate_expires", (uint64_t) state->certificate_expires);
}

/* Of the later columns, those that would be empty throughout are left out. */
static void print_for_people(json_object *rows) {
    static const char *const optional[] = { "version", "revision", "index", "size", "alarm", "certificate" };
    auto_buffer Buffer columns = { 0 };

    JSON_FOR_EACH (row, rows) {
        uint64_t size = json_get_u64(row, "size_bytes"), quota = json_get_u64(row, "quota_bytes");
        time_t expires = (time_t) json_get_u64(row, "certificate_expires");
        auto_free char *usage = str_printf("%.1f/%.0fMiB", (double) size / MIB, (double) quota / MIB);
        set_text(row, "size", size > 0 ? usage : NULL);
        set_text(row, "certificate", expires > 0 ? date_text(expires, "%F").text : NULL);
    }

    buffer_add_text(&columns, "node member_id address role leader health roster answers");
    for (size_t i = 0; i < ELEMENTS(optional); i++) {
        bool known = false;
        JSON_FOR_EACH (row, rows)
            known |= json_object_object_get(row, optional[i]) != NULL;
        if (known)
            buffer_printf(&columns, " %s", optional[i]);
    }
    print_table(rows, buffer_text(&columns));
}

int members_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    CLEANUP(picture_clear) Picture picture = { 0 };
    auto_json json_object *listing = json_new_object();
    json_object *rows = json_set(listing, "members", json_new_array());
    Error err = { 0 };

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    int r = session_read_roster(&session, &err);
    picture.roster = r < 0 ? NULL : session.roster;
    if (session.engine) {
        if (r < 0)
            log_warning("%s", err.text);
        r = session.engine->ops->membership->members(session.engine, picture.roster, &picture.members, &err);
        if (r < 0)
            error_prefix(&err, "cannot ask the cluster");
    }
    picture.listed = picture.members.count;
    if (picture.roster)
        add_unlisted_entries(&picture);
    ask_each(&session, &picture);

    const MemberState *next = picture.states.items;
    FOR_EACH (member, &picture.members)
        add_row(rows, &picture, member, member->role == ROLE_WORKER ? &(MemberState){ 0 } : next++);
    if (options->json && (r >= 0 || json_count(rows) > 0))
        print_json(listing);
    else if (json_count(rows) > 0)
        print_for_people(rows);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}
