#include "roster/roster.h"

#include "base/memory.h"
#include "config/value.h"

static const char *const state_names[] = {
    [VOTER_JOINING] = "joining",
    [VOTER_MEMBER] = "member",
    [VOTER_LEAVING] = "leaving",
    [VOTER_REMOVING] = "removing",
};

const char *voter_state_name(VoterState state) {
    return state_names[state];
}

static void inherit_earlier(Roster *roster, const Roster *previous) {
    size_t added = previous->formed && previous->supersedes[0];

    if (added)
        STR_COPY(roster->earlier[0], previous->supersedes);
    memcpy(roster->earlier + added, previous->earlier, (ROSTER_EARLIER_MAX - added) * ID_SIZE);
}

Roster *roster_new(const char *type, const char *name, const char *generation, const Roster *previous) {
    Roster *roster = NEW(Roster);

    STR_COPY(roster->type, type);
    STR_COPY(roster->name, name);
    STR_COPY(roster->generation, generation);
    if (previous) {
        roster->revision = previous->revision;
        roster->takeovers = previous->formed || previous->forgotten ? 0 : previous->takeovers + 1;
        roster->version = str_dup(previous->version);
        roster->revision_floor = previous->revision_floor;
        if (!previous->forgotten)
            inherit_earlier(roster, previous);
        if (!previous->formed && !previous->forgotten)
            STR_COPY(roster->supersedes, previous->supersedes);
    }
    return roster;
}

void roster_free(Roster *roster) {
    if (!roster)
        return;
    free(roster->voters.items);
    free(roster->version);
    json_object_put(roster->as_read);
    free(roster);
}

/* These ids go into paths, URLs and engine flags, so only plain names pass. */
static bool take_id(json_object *object, const char *key, char out[ID_SIZE]) {
    const char *text = json_get_string(object, key);

    if (!name_is_valid(text))
        return false;
    str_copy(out, ID_SIZE, text);
    return true;
}

static bool parse_voter(json_object *object, Voter *voter) {
    const char *address = json_get_string(object, "address");
    Endpoint *endpoint = &voter->endpoint;
    bool state_known = false;

    voter->as_read = object;
    for (size_t i = 0; i < ELEMENTS(state_names); i++)
        if (str_eq(state_names[i], json_get_string(object, "state"))) {
            voter->state = (VoterState) i;
            state_known = true;
        }
    STR_COPY(endpoint->address, address);
    STR_COPY(voter->site, json_get_string(object, "site"));
    voter->moved = json_get_bool(object, "moved");
    voter->data_lost = json_get_bool(object, "data_lost");
    endpoint->client_port = json_get_u64(object, "client_port");
    endpoint->peer_port = json_get_u64(object, "peer_port");

    return state_known && take_id(object, "node", voter->node) &&
           (!json_object_object_get(object, "member_id") || take_id(object, "member_id", voter->member_id)) &&
           str_only(address, LETTERS DIGITS ".:-") && strlen(address) < ADDRESS_SIZE &&
           endpoint->client_port <= UINT16_MAX && endpoint->peer_port <= UINT16_MAX;
}

static bool parse_history(Roster *roster) {
    size_t count = 0;

    roster->restoring = json_get_bool(roster->as_read, "restoring");
    roster->revision_floor = json_get_u64(roster->as_read, "revision_floor");
    JSON_FOR_EACH (id, json_get_array(roster->as_read, "earlier")) {
        if (count == ROSTER_EARLIER_MAX || !name_is_valid(json_as_string(id)))
            return false;
        STR_COPY(roster->earlier[count], json_as_string(id));
        count++;
    }
    return roster->revision_floor < INT64_MAX / 2;
}

static bool parse_fields(Roster *roster) {
    json_object *document = roster->as_read, *voters = json_get_array(document, "voters");
    const char *state = json_get_string(document, "state");

    roster->formed = str_eq(state, "formed");
    roster->forgotten = str_eq(state, "forgotten");
    roster->ordered = json_get_bool(document, "ordered");
    (void) take_id(document, "supersedes", roster->supersedes);
    roster->revision = json_get_u64(document, "revision");
    roster->takeovers = json_get_u64(document, "takeovers");
    if (roster->revision >= INT64_MAX)
        return false; /* it would wrap around */
    if (!voters || json_count(voters) > ROSTER_VOTERS_MAX || !take_id(document, "type", roster->type) ||
        !take_id(document, "name", roster->name) || !take_id(document, "generation", roster->generation))
        return false;

    JSON_FOR_EACH (object, voters) {
        Voter *voter = APPEND(&roster->voters);
        if (!parse_voter(object, voter) || roster_find_node(roster, voter->node) != voter)
            return false;
    }
    if (roster->forgotten)
        return true;
    return roster->formed ? take_id(document, "cluster_id", roster->cluster_id)
                          : str_eq(state, "claimed") && roster->voters.count == 1;
}

int roster_parse(const char *text, size_t size, Roster **ret, Error *err) {
    auto_roster Roster *roster = NEW(Roster);

    int r = json_parse(text, size, &roster->as_read, err);
    if (r < 0)
        return error_permanent(err, r, "the roster is damaged (%s); put back an earlier version of it",
                               err->text);
    r = json_check_format(roster->as_read, ROSTER_FORMAT, "the roster", err);
    if (r < 0)
        return r;
    if (!parse_fields(roster) || !parse_history(roster))
        return error_permanent(err, -EBADMSG,
                               "the roster is damaged (a field is missing or invalid); put back an earlier "
                               "version of it");
    *ret = TAKE(roster);
    return 0;
}

char *roster_format_next(const Roster *roster) {
    auto_json json_object *document = json_copy(roster->as_read) ?: json_new_object();

    json_set_u64(document, "format", ROSTER_FORMAT);
    json_set_u64(document, "revision", roster->revision + 1);
    json_set_string(document, "type", roster->type);
    json_set_string(document, "name", roster->name);
    json_set_string(document, "generation", roster->generation);
    json_set_string(document, "state",
                    roster->forgotten ? "forgotten"
                    : roster->formed  ? "formed"
                                      : "claimed");
    json_set_bool(document, "ordered", roster->ordered);
    json_set_string(document, "supersedes", roster->supersedes[0] ? roster->supersedes : NULL);
    json_set_u64(document, "takeovers", roster->takeovers);
    json_set_string(document, "cluster_id", roster->formed ? roster->cluster_id : NULL);
    json_set_bool(document, "restoring", roster->restoring);
    json_set_u64(document, "revision_floor", roster->revision_floor);

    json_object *earlier = json_set(document, "earlier", json_new_array());
    for (size_t i = 0; i < ROSTER_EARLIER_MAX && roster->earlier[i][0]; i++)
        json_append_string(earlier, roster->earlier[i]);

    json_object *voters = json_set(document, "voters", json_new_array());
    FOR_EACH (voter, &roster->voters) {
        json_object *object = json_append(voters, json_copy(voter->as_read) ?: json_new_object());
        json_set_string(object, "node", voter->node);
        json_set_string(object, "address", voter->endpoint.address);
        json_set_u64(object, "client_port", voter->endpoint.client_port);
        json_set_u64(object, "peer_port", voter->endpoint.peer_port);
        json_set_string(object, "member_id", voter->member_id[0] ? voter->member_id : NULL);
        json_set_string(object, "state", voter_state_name(voter->state));
        json_set_string(object, "site", voter->site);
        json_set_bool(object, "moved", voter->moved);
        json_set_bool(object, "data_lost", voter->data_lost);
    }
    return str_printf("%s\n", json_pretty(document));
}

int roster_read(Store *store, Roster **ret, Error *err) {
    auto_buffer Buffer text = { 0 };
    auto_free char *version = NULL;

    int r = store->ops->get(store, ROSTER_KEY, &text, &version, err);
    if (r != STORE_FOUND)
        return r;
    r = roster_parse(buffer_text(&text), text.size, ret, err);
    if (r < 0)
        return error_wrap(err, r, "%s/" ROSTER_KEY, store->url);
    (*ret)->version = TAKE(version);
    return STORE_FOUND;
}

int roster_write(Store *store, const Roster *roster, Error *err) {
    if (roster->voters.count > ROSTER_VOTERS_MAX)
        return error_permanent(err, -E2BIG, "the roster already lists %d voters, which is its limit",
                               ROSTER_VOTERS_MAX);

    auto_free char *text = roster_format_next(roster);
    return store->ops->put(store, ROSTER_KEY, text, strlen(text), roster->version, err);
}

bool roster_has_replaced(const Roster *roster, const char *cluster_id) {
    bool named = roster->formed && str_eq(roster->supersedes, cluster_id);

    for (size_t i = 0; i < ROSTER_EARLIER_MAX && roster->earlier[i][0]; i++)
        named |= str_eq(roster->earlier[i], cluster_id);
    return named && cluster_id[0] && !roster->forgotten && !str_eq(roster->cluster_id, cluster_id);
}

bool roster_supersedes(const Roster *roster, const char *cluster_id) {
    return roster_has_replaced(roster, cluster_id) ||
           (cluster_id[0] && str_eq(roster->supersedes, cluster_id) &&
            !str_eq(roster->cluster_id, cluster_id));
}

bool roster_keeps_secrets(const Roster *claim, const Roster *previous) {
    return previous && (claim->supersedes[0] || (claim->restoring && str_eq(claim->name, previous->name) &&
                                                 str_eq(claim->type, previous->type)));
}

Voter *roster_find_node(const Roster *roster, const char *node) {
    if (roster)
        FOR_EACH (voter, &roster->voters)
            if (str_eq(voter->node, node))
                return voter;
    return NULL;
}

Voter *roster_find_member(const Roster *roster, const char *member_id) {
    if (roster && !str_empty(member_id))
        FOR_EACH (voter, &roster->voters)
            if (str_eq(voter->member_id, member_id))
                return voter;
    return NULL;
}

Voter *roster_find_state(const Roster *roster, VoterState state) {
    if (roster)
        FOR_EACH (voter, &roster->voters)
            if (voter->state == state)
                return voter;
    return NULL;
}

void roster_drop(Roster *roster, Voter *voter) {
    size_t after = --roster->voters.count - (size_t) (voter - roster->voters.items);

    memmove(voter, voter + 1, after * sizeof(Voter));
}
