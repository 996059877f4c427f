#include "engine/nomad/contacts.h"

#include "base/log.h"
#include "engine/nomad/api.h"
#include "engine/nomad/disk.h"
#include "node/address.h"

#define CUT_OFF_PATIENCE (20 * SECOND)

/* Joining ends with the first success, so a server must not find itself. A server joins at the gossip port.
 */
static void add_place(const Nomad *nomad, const Endpoint *server, StrList *places) {
    auto_free char *place = host_and_port(server->address, server->peer_port + nomad->server);

    if (address_is_literal(server->address) && !endpoint_equal(server, &nomad->base.self))
        strlist_add(places, place);
}

/* Two that are joining could find each other, and look no further. False if the roster has no member. */
static bool add_members(const Nomad *nomad, const Roster *roster, StrList *places) {
    if (!roster_find_state(roster, VOTER_MEMBER) || !str_eq(roster->cluster_id, nomad->data.cluster_id))
        return false;
    FOR_EACH (voter, &roster->voters)
        if (voter->state == VOTER_MEMBER)
            add_place(nomad, &voter->endpoint, places);
    return true;
}

static bool has_news(const NomadNote *note, const StrList *places) {
    FOR_EACH (place, places)
        if (!strlist_has(&note->servers, *place))
            return true;
    return false;
}

static int note_places(Nomad *nomad, const StrList *places, Error *err) {
    auto_note NomadNote note = { 0 };

    int r = nomad_read_note(nomad, &note, err);
    if (r < 0)
        return r;
    if ((places->count == note.servers.count && !has_news(&note, places)) ||
        (places->count == 0 && !nomad->server))
        return 0;

    strlist_clear(&note.servers);
    FOR_EACH (place, places)
        strlist_add(&note.servers, *place);
    return nomad_write_note(nomad, &note, err);
}

int nomad_note_servers(Nomad *nomad, const NomadServers *servers, Error *err) {
    auto_strlist StrList places = { 0 };

    FOR_EACH (server, servers)
        add_place(nomad, &server->endpoint, &places);
    return note_places(nomad, &places, err);
}

int nomad_note_roster(Nomad *nomad, const Roster *roster, Error *err) {
    auto_strlist StrList places = { 0 };

    return add_members(nomad, roster, &places) ? note_places(nomad, &places, err) : 0;
}

/* A client replaces its list of servers at each heartbeat, so it may have dropped those of the note. */
static bool has_lost_its_servers(Nomad *nomad, const Roster *roster) {
    if (!nomad->server && nomad->view.standing == STANDING_UNKNOWN)
        FOR_EACH (voter, &roster->voters)
            if (voter->state == VOTER_MEMBER && nomad_get_leader(nomad, &voter->endpoint).address[0])
                return true;
    return false;
}

int nomad_find_way_back(Nomad *nomad, const Roster *roster, Error *err) {
    auto_strlist StrList places = { 0 };
    auto_note NomadNote note = { 0 };

    if (nomad->run_by_others || !nomad->cut_off_since ||
        nomad_now(nomad) - nomad->cut_off_since < CUT_OFF_PATIENCE || !add_members(nomad, roster, &places))
        return 0;

    int r = nomad_read_note(nomad, &note, err);
    if (r < 0 || (!has_news(&note, &places) && !has_lost_its_servers(nomad, roster)))
        return r;

    /* The note last: once it is written, nothing shows that the running Nomad has not read it. */
    log_info("restarting Nomad, which reaches no leader, with the servers that the roster now lists");
    nomad->cut_off_since = 0;
    r = nomad_stop(nomad, err);
    if (r >= 0)
        r = note_places(nomad, &places, err);
    return r < 0 ? r : 1;
}
