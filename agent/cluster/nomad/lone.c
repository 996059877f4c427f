#include "cluster/nomad/lone.h"

#include "base/log.h"
#include "cluster/nomad/api.h"
#include "cluster/nomad/decide.h"
#include "cluster/nomad/disk.h"

/* Half the time for which autopilot, on this machine's clock, watches a server before it gives it a vote. */
#define TOO_SOON_FOR_A_VOTE (5 * SECOND)

/* Autopilot may give any running server a vote at any moment, and Nomad then mends the address itself. */
static bool stays_the_only_voter(Nomad *nomad) {
    auto_servers NomadServers latest = { 0 };

    FOR_EACH (server, &nomad->raft)
        if (!str_eq(server->id, nomad->data.member_id) &&
            nomad_answers_as(nomad, &server->endpoint, server->id))
            return false;
    if (nomad_get_raft(nomad, &nomad->base.self, &latest, &(Error){ 0 }) < 0)
        return false;
    FOR_EACH (server, &latest)
        if (!str_eq(server->id, nomad->data.member_id) &&
            (server->votes || !nomad_find_id(&nomad->raft, server->id)))
            return false;
    return true;
}

/* A server has its entry before it starts, and changes it once it votes. */
static bool nobody_has_stirred(Nomad *nomad, const Roster *roster) {
    auto_roster Roster *latest = NULL;

    if (!roster)
        return false;
    FOR_EACH (voter, &roster->voters)
        if (voter->member_id[0] && !str_eq(voter->member_id, nomad->data.member_id) &&
            nomad_answers_as(nomad, &voter->endpoint, voter->member_id))
            return false;
    return roster_read(nomad->base.store, &latest, &(Error){ 0 }) == STORE_FOUND &&
           str_eq(latest->version, roster->version);
}

int nomad_readdress_lone_server(Nomad *nomad, const Roster *roster, Error *err) {
    Usec looked = nomad_now(nomad);

    if (!stays_the_only_voter(nomad))
        return 0;
    log_info("restarting Nomad, to move its only server to %s", nomad->base.self.address);

    int r = runner_stop(&nomad->runner, err);
    if (r < 0)
        return r;
    if (nomad_now(nomad) - looked >= TOO_SOON_FOR_A_VOTE && !nobody_has_stirred(nomad, roster))
        return error_set(err, -EAGAIN, "another server may have got a vote while this one was stopping");

    r = nomad_write_lone_peer(nomad, err);
    return r < 0 ? r : 1;
}
