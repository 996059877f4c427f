#include "engine/nomad/lone.h"

#include "base/log.h"
#include "engine/nomad/api.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/disk.h"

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

static bool may_vote(Nomad *nomad, const Voter *voter) {
    NomadStatus status;

    int r = nomad_get_status(nomad, &voter->endpoint, &status, &(Error){ 0 });
    return r == -EACCES || (r >= 0 && str_eq(status.id, voter->member_id) && status.knows_its_vote);
}

/* A server has its entry before it starts, and changes it once it votes. */
static int confirm_nobody_has_stirred(Nomad *nomad, const Roster *roster, Error *err) {
    auto_roster Roster *latest = NULL;

    if (!roster)
        return error_set(err, -EAGAIN, "moving the only server to its new address needs the roster");
    FOR_EACH (voter, &roster->voters)
        if (voter->member_id[0] && !str_eq(voter->member_id, nomad->data.member_id) && may_vote(nomad, voter))
            return error_set(err, -EAGAIN, "node %s may have got a vote", voter->node);

    int r = roster_read(nomad->base.store, &latest, err);
    if (r < 0)
        return error_wrap(err, r, "moving the only server to its new address needs the roster");
    return r == STORE_FOUND && str_eq(latest->version, roster->version)
               ? 0
               : error_set(err, -EAGAIN, "the roster has just changed");
}

int nomad_readdress_lone_server(Nomad *nomad, const Roster *roster, Error *err) {
    /* The first time only spares a restart that would be in vain. */
    int r = confirm_nobody_has_stirred(nomad, roster, err);
    if (r < 0 || !stays_the_only_voter(nomad))
        return r;

    log_info("restarting Nomad, to move its only server to %s", nomad->base.self.address);
    r = runner_stop(&nomad->runner, err);
    if (r >= 0)
        r = confirm_nobody_has_stirred(nomad, roster, err);
    if (r >= 0)
        r = nomad_write_lone_peer(nomad, err);
    return r < 0 ? r : 1;
}
