#include "engine/nomad/nomad.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/authority.h"
#include "engine/nomad/adopt.h"
#include "engine/nomad/api.h"
#include "engine/nomad/backup.h"
#include "engine/nomad/client.h"
#include "engine/nomad/contacts.h"
#include "engine/nomad/disk.h"
#include "engine/nomad/inspect.h"
#include "engine/nomad/keys.h"
#include "engine/nomad/listing.h"
#include "engine/nomad/server.h"
#include "engine/nomad/service.h"
#include "engine/restore.h"
#include "roster/stamp.h"

static const char *data_directory(const Config *config) {
    return nomad_config(config)->data_directory;
}

static Usec prune_after(const Config *config) {
    return nomad_config(config)->prune_after;
}

static Engine *open_engine(const Engine *base) {
    const NomadConfig *config = nomad_config(base->config);
    Nomad *nomad = NEW(Nomad);

    nomad->base = *base;
    nomad->base.self = nomad_endpoint(base->self.address, config->port + 1);
    nomad->base.spare_port = config->port + 2;
    nomad->config = config;
    nomad->server = str_eq(base->config->cluster.role, "voter");
    nomad->role = nomad->server ? "server" : "client";
    nomad->tls = str_eq(config->tls, "auto");
    nomad->state_directory = path_join(config->data_directory, nomad->role);
    nomad->home = stamp_directory(config->data_directory);
    nomad->files = certificate_files_in(nomad->home, "member");
    nomad->http = http_new();
    nomad->runner = (Runner){ base->host, "Nomad", NOMAD_UNIT, nomad_last_words, &nomad->data };
    return &nomad->base;
}

static void close_engine(Engine *engine) {
    Nomad *nomad = as_nomad(engine);

    free(nomad->state_directory);
    free(nomad->home);
    free(nomad->token);
    certificate_files_clear(&nomad->files);
    nomad_servers_clear(&nomad->raft);
    http_free(nomad->http);
    free(nomad);
}

static Standing judge_running(Nomad *nomad, const Roster *roster, Error *why) {
    if (!nomad->data.present)
        return error_set(why, STANDING_UNKNOWN, "Nomad runs without its data");

    Standing standing =
        nomad->server ? nomad_observe_server(nomad, roster, why) : nomad_observe_client(nomad, why);
    if (nomad->answers)
        runner_note_answer(&nomad->runner);
    else if (nomad->runner.last_stop.text[0])
        *why = nomad->runner.last_stop;
    else
        error_prefix(why, "Nomad is starting, or is stuck");
    return standing;
}

static void observe(Engine *engine, const EngineData *data, const Roster *roster, EngineView *ret) {
    Nomad *nomad = as_nomad(engine);
    Error why = { .text = "Nomad is not running" };

    if (!str_eq(nomad->data.member_id, data->member_id)) {
        str_replace(&nomad->token, NULL);
        nomad->drain_accepted = nomad->drained = false;
    }
    nomad->observed = true;
    nomad->data = *data;
    nomad->answers = nomad->denied = false;
    nomad->client = (NomadClient){ 0 };
    nomad_servers_clear(&nomad->raft);

    /* When it cannot be told, assume that it runs, so that nothing is started twice. */
    int running = engine->host->ops->running(engine->host, NOMAD_UNIT, &why);
    nomad->run_by_others =
        running == 0 && data->present && (running = nomad_data_is_held(nomad, nomad->server, &why)) > 0;
    nomad->view = (EngineView){ .running = running != 0, .wants_roster = nomad->sees_stale_server };
    nomad->view.last_stop = &nomad->runner.last_stop;
    if (nomad->drained)
        nomad->view.standing = STANDING_REMOVED;
    else if (running > 0)
        nomad->view.standing = judge_running(nomad, roster, &why);

    bool cut_off = nomad->answers && nomad->raft.count == 0 && !nomad->client.registered;
    nomad->cut_off_since = cut_off ? nomad->cut_off_since ?: nomad_now(nomad) : 0;
    if (nomad->view.standing != STANDING_MEMBER)
        STR_COPY(nomad->view.detail, why.text);
    *ret = nomad->view;
}

static int prepare(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);

    /* It runs here only if its data was taken from under it. */
    int r = nomad->view.running && !nomad->data.present ? nomad_stop(nomad, err) : 0;
    if (r >= 0)
        r = directory_make(nomad->config->data_directory, 0755, err);
    if (r >= 0)
        r = nomad_fetch_secrets(nomad, roster, err);
    return r < 0 ? r : nomad_ensure_certificate(nomad, nomad->view.running, err);
}

/* The token was stored before it is offered, so a bootstrap whose reply is lost shows at the next look. */
static int bootstrap_acl(Nomad *nomad, Error *err) {
    int r = nomad_bootstrap_acl(nomad, err);

    if (r == -EEXIST && nomad_get_status(nomad, &nomad->base.self, &(NomadStatus){ 0 }, err) == -EACCES)
        return error_permanent(
            err, r, "someone else has bootstrapped the new cluster's ACLs; move %s away to begin again",
            nomad->state_directory);
    return r == -EEXIST ? 0 : r;
}

/* The snapshot may be of a cluster whose token muster does not have. Nomad's refusal names the number which,
 * in a file on the leader, allows one more bootstrap. The snapshot's own tokens stay. */
static int bootstrap_restored_acl(Nomad *nomad, Error *err) {
    auto_free char *path = path_join(nomad->state_directory, "acl-bootstrap-reset");

    int r = nomad_bootstrap_acl(nomad, err);
    const char *number =
        r == -EEXIST ? str_after(strstr(err->text, "reset index: ") ?: "", "reset index: ") : NULL;
    if (!number || nomad_get_status(nomad, &nomad->base.self, &(NomadStatus){ 0 }, &(Error){ 0 }) != -EACCES)
        return r == -EEXIST ? 0 : r;

    log_info("the restored cluster does not know muster's token, so it is added");
    r = file_write(path, number, strspn(number, DIGITS), 0644, WRITE_DURABLE, err);
    if (r >= 0)
        r = nomad_bootstrap_acl(nomad, err);
    (void) file_remove(path, &(Error){ 0 });
    return r;
}

static int tend(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);

    return nomad_find_way_back(nomad, roster, err)
               ?: nomad->server ? nomad_tend_server(nomad, roster, err)
                                : nomad_tend_client(nomad, err);
}

/* For a Nomad that runs, and is not a member yet. */
static int await_membership(Nomad *nomad, const Roster *roster, Error *err) {
    if (!nomad->data.present)
        return nomad_stop(nomad, err);
    return tend(&nomad->base, roster, err) ?: error_set(err, -EAGAIN, "%s", nomad->view.detail);
}

static int found(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);

    nomad->haste_until = restore_is_due(engine, roster) ? 0 : nomad_now(nomad) + 40 * SECOND;
    if (nomad->view.running && nomad->denied && restore_is_due(engine, roster))
        return bootstrap_restored_acl(nomad, err);
    if (nomad->view.running)
        return nomad->denied ? bootstrap_acl(nomad, err) : await_membership(nomad, roster, err);
    return nomad->data.present ? nomad_launch(nomad, true, err)
                               : nomad_make_data(nomad, roster->generation, err);
}

static int join(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);

    if (nomad->view.running)
        return await_membership(nomad, roster, err);

    /* Asked before the data is made too: an entry with an id counts against the cluster's being lost. */
    int r = nomad_has_run(nomad, err);
    if (r == 0 && nomad->server)
        r = nomad_seek_admission(nomad, roster, err);
    if (r < 0)
        return r;
    if (!nomad->data.present)
        return nomad_make_data(nomad, roster->cluster_id, err);

    r = nomad_note_roster(nomad, roster, err);
    return r < 0 ? r : nomad_launch(nomad, false, err);
}

static int start(Engine *engine, Error *err) {
    return nomad_launch(as_nomad(engine), false, err);
}

static int leave(Engine *engine, const Roster *roster, Error *err) {
    Nomad *nomad = as_nomad(engine);

    return nomad->server ? nomad_leave_as_server(nomad, roster, err)
                         : nomad_find_way_back(nomad, roster, err) ?: nomad_leave_as_client(nomad, err);
}

static int stop(Engine *engine, Error *err) {
    return nomad_stop(as_nomad(engine), err);
}

static int check_restart(Engine *engine, Error *err) {
    if (as_nomad(engine)->run_by_others)
        return error_set(err, -EBUSY,
                         "muster did not start this Nomad; stop it after muster maintenance begin");
    return 0;
}

static int hand_over(Engine *engine, const char *successor_id, Error *err) {
    return nomad_transfer_leadership(as_nomad(engine), successor_id, err);
}

static const ServiceOps service_ops = {
    .unit = NOMAD_UNIT,
    .state_paths = nomad_state_paths,
    .data_directory = data_directory,
    .directory_mode = 0755,
    .check_machine = nomad_check_machine,
    .read_data = nomad_read_data,
    .observe = observe,
    .start = start,
    .stop = stop,
    .set_aside = nomad_set_aside,
};

static const MembershipOps membership_ops = {
    .protocol = JOIN_BY_ITSELF,
    .adoptable = true,
    .prune_after = prune_after,
    .probe = nomad_probe,
    .members = nomad_members,
    .prepare_adoption = nomad_prepare_adoption,
    .record_adoption = nomad_record_adoption,
    .found = found,
    .join = join,
    .remove = nomad_remove,
    .leave = leave,
    .stop_removed = nomad_stop_removed,
};

static const SecretsOps secrets_ops = {
    .kind = &nomad_secrets_kind,
    .client_settings = nomad_client_settings,
    .list_workers_behind = nomad_list_clients_behind,
    .read_operators_authority = nomad_read_operators_authority,
    .prepare = prepare,
    .publish = nomad_publish_secrets,
};

static const MaintenanceOps maintenance_ops = {
    .tend = tend,
    .renew = nomad_renew,
    .needs_restart = engine_trust_needs_restart,
    .check_restart = check_restart,
    .hand_over = hand_over,
};

const EngineOps nomad_engine = {
    .type = "nomad",
    .keys = &nomad_keys,
    .has_workers = true,
    .check_config = nomad_check_config,
    .open = open_engine,
    .close = close_engine,
    .service = &service_ops,
    .membership = &membership_ops,
    .secrets = &secrets_ops,
    .maintenance = &maintenance_ops,
    .inspection = &nomad_inspection,
    .backups = &nomad_backups,
};
