#include "engine/nomad/client.h"

#include <inttypes.h>

#include "base/log.h"
#include "engine/nomad/api.h"
#include "engine/nomad/contacts.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/disk.h"
#include "engine/nomad/service.h"

#define NOTE_PAUSE (30 * SECOND)

Standing nomad_observe_client(Nomad *nomad, Error *why) {
    int r = nomad_get_client(nomad, &nomad->client, why);

    /* It turns to another server only once it has found one to be down. */
    if (r == -EREMOTE)
        r = nomad_get_client(nomad, &nomad->client, why);

    /* It holds a request for as long as it looks for a server. */
    nomad->answers = r >= 0 || r == -EREMOTE || r == -ETIMEDOUT;
    if (r < 0)
        return nomad->answers ? error_wrap(why, STANDING_UNKNOWN, "this client reaches no leader")
                              : STANDING_UNKNOWN;
    if (!nomad->client.registered)
        return error_set(why, STANDING_JOINING, "this client has not registered with the servers");
    if (!nomad->client.ready)
        return error_set(why, STANDING_JOINING, "the servers do not list this client as ready");
    return STANDING_MEMBER;
}

/* The note is made first and cleared last, so that muster undoes its own drain and never an operator's. */
static int set_drain(Nomad *nomad, bool drain, Error *err) {
    auto_note NomadNote note = { 0 };

    int r = nomad_read_note(nomad, &note, err);
    if (r < 0 || (!drain && !note.draining))
        return r;
    if (!note.draining)
        note.was_ineligible = !nomad->client.eligible;
    note.draining = drain;

    r = drain ? nomad_write_note(nomad, &note, err) : 0;
    if (r >= 0)
        r = nomad_set_drain(nomad, drain, !drain && !note.was_ineligible, err);
    nomad->drain_accepted = drain && r >= 0;
    if (r >= 0 && !drain)
        r = nomad_write_note(nomad, &note, err);
    if (r >= 0)
        log_info("%s", drain ? "draining this client" : "this client stays, so its drain is called off");
    return r;
}

int nomad_tend_client(Nomad *nomad, Error *err) {
    auto_servers NomadServers servers = { 0 };

    if (nomad->view.standing != STANDING_MEMBER)
        return 0;

    int r = set_drain(nomad, false, err);
    if (r < 0 || nomad_now(nomad) < nomad->next_note)
        return r;

    nomad->next_note = nomad_now(nomad) + NOTE_PAUSE;
    r = nomad_get_peers(nomad, &nomad->base.self, &servers, err);
    return r < 0 ? r : nomad_note_servers(nomad, &servers, err);
}

int nomad_leave_as_client(Nomad *nomad, Error *err) {
    NomadClient *client = &nomad->client;

    int r = nomad_has_run(nomad, err);
    if (r < 0)
        return r;
    if (r > 0 && !nomad->view.running)
        return nomad_launch(nomad, false, err);
    if (r > 0 && nomad->view.standing == STANDING_UNKNOWN)
        return error_set(err, -EAGAIN, "%s", nomad->view.detail);

    r = client->registered ? nomad_count_allocations(nomad, client, err) : 0;
    if (r < 0)
        return r;

    NomadMove move = nomad_decide_drain(client, nomad->drain_accepted);
    nomad->drained = move == MOVE_NONE;
    if (move == MOVE_WAIT)
        return error_set(err, -EAGAIN, "draining: %" PRIu64 " allocations are still running here",
                         client->running);
    return move == MOVE_DRAIN ? set_drain(nomad, true, err) : 0;
}
