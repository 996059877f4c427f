#include "engine/nomad/adopt.h"

#include <inttypes.h>
#include <pwd.h>

#include "base/random.h"
#include "engine/nomad/api.h"
#include "engine/nomad/contacts.h"
#include "engine/nomad/decide.h"
#include "engine/nomad/disk.h"
#include "engine/nomad/kept_settings.h"
#include "engine/nomad/keys.h"
#include "roster/secrets.h"

#define HOW_TO_GET_A_TOKEN "nomad acl token create -type=management -name=muster"

/* `right` is one of the bits for others. Where there is no such user, the server runs as muster's own. */
static bool is_denied(const char *path, mode_t right) {
    const struct passwd *user = getpwnam("nomad");
    struct stat st;

    if (stat(path, &st) < 0 || (!user && st.st_uid != 0))
        return false;
    return !(st.st_mode & right << (user && st.st_uid == user->pw_uid   ? 6
                                    : user && st.st_gid == user->pw_gid ? 3
                                                                        : 0));
}

/* The old server may have run as root. */
static int check_permissions(const Nomad *nomad, Error *err) {
    const char *settings = nomad->config->config_directory;
    auto_strlist StrList names = { 0 };

    if (is_denied(nomad->config->data_directory, S_IXOTH))
        return error_permanent(err, -EACCES, "muster runs a server as the user nomad; run: chmod o+x %s",
                               nomad->config->data_directory);
    if (settings)
        (void) directory_list(settings, &names, &(Error){ 0 });
    FOR_EACH (name, &names) {
        auto_free char *path = path_join(settings, *name);
        if ((str_ends_with(path, ".hcl") || str_ends_with(path, ".json")) && is_denied(path, S_IROTH))
            return error_permanent(err, -EACCES,
                                   "muster runs a server as the user nomad; run: chown nomad %s", path);
    }
    return 0;
}

static int check_process(const Nomad *nomad, Error *err) {
    const char *directory = nomad->config->data_directory;

    int r = nomad_data_is_held(nomad, nomad->server, err);
    int other = r < 0 ? r : nomad_data_is_held(nomad, !nomad->server, err);
    if (other < 0)
        return other;
    if (r > 0 && other > 0)
        return error_permanent(
            err, -EINVAL,
            "this Nomad is both a server and a client, and muster runs only one on a node; "
            "drain the client, disable it, and restart Nomad");
    if (other > 0)
        return error_permanent(err, -EINVAL, "this Nomad is a %s, but Role= is %s",
                               nomad->server ? "client" : "server", nomad->base.config->cluster.role);
    if (r == 0)
        return error_permanent(err, -ESRCH, "no Nomad is running on %s; start it as before", directory);
    return (nomad->server ? check_permissions(nomad, err) : 0) ?: nomad_check_settings_are_kept(nomad, err);
}

static int ask(Nomad *nomad, const char *path, json_object **ret, Error *err) {
    int r = nomad_get_document(nomad, path, ret, err);

    if (r == -EACCES)
        return error_permanent(err, r, "%s. %s", err->text,
                               nomad->server ? "The first server needs a management token in NOMAD_TOKEN, "
                                               "from: " HOW_TO_GET_A_TOKEN ". The others use the same one, "
                                               "so give each cluster its own Store="
                                             : "ACLs are on here, but not on the adopted servers");
    if (r == -EREMOTE || r == -ENOENT)
        return error_permanent(err, r, "Nomad must match TLS=, and be in a cluster that has quorum (%s)",
                               err->text);
    return r < 0 ? error_permanent(err, r,
                                   "Nomad does not answer as Address=, Port=, Region= and TLS= say (%s)",
                                   err->text)
                 : 0;
}

static int require_same(const Nomad *nomad, const char *key, const char *running, const char *configured,
                        Error *err) {
    return str_eq(running, configured)
               ? 0
               : section_error(nomad->config->source, key, err,
                               "this Nomad runs with %s=%.80s, and would change to %s at its next start; set "
                               "that in [Nomad]",
                               key, running ?: "", configured);
}

static int check_admission(Nomad *nomad, Error *err) {
    return nomad->tls ? require_same(nomad, "VerifyHTTPSClient", nomad_admits_strangers(nomad) ? "no" : "yes",
                                     nomad->config->verify_https_client ? "yes" : "no", err)
                      : 0;
}

static int keep_name(Nomad *nomad, const char *name, size_t length, Error *err) {
    if (length == 0 || length >= sizeof(nomad->adopted_name))
        return error_permanent(err, -EINVAL, "this Nomad's name is empty, or longer than %zu bytes",
                               sizeof(nomad->adopted_name) - 1);
    STR_FORMAT(nomad->adopted_name, "%.*s", (int) length, name);
    return 0;
}

/* Servers that muster starts would not get on with one that has less. */
static int check_tls(const Nomad *nomad, json_object *tls, Error *err) {
    bool whole = json_get_bool(tls, "EnableRPC") && json_get_bool(tls, "VerifyServerHostname") &&
                 !json_get_bool(tls, "RPCUpgradeMode");

    if (nomad->tls ? !whole : json_get_bool(tls, "EnableRPC"))
        return error_permanent(err, -EINVAL,
                               "this Nomad has TLS only in part; in its tls block, turn on http, rpc and "
                               "verify_server_hostname, and turn off rpc_upgrade_mode");
    return 0;
}

static int check_server_settings(Nomad *nomad, json_object *self, Error *err) {
    const NomadConfig *config = nomad->config;
    json_object *member = json_get_object(self, "member"), *tags = json_get_object(member, "Tags");
    json_object *stats = json_get_object(json_get_object(self, "stats"), "nomad");
    const char *name = json_get_string(member, "Name") ?: "", *region = strrchr(name, '.');

    if (!str_eq(json_get_string(tags, "id"), nomad->data.member_id))
        return error_permanent(
            err, -EEXIST, "another Nomad answers at %s; set Address= and Port=", nomad->base.self.address);
    if (!str_eq(json_get_string(stats, "known_regions"), "1"))
        return error_permanent(err, -EOPNOTSUPP,
                               "this Nomad is federated with other regions, which muster "
                               "does not support");
    if (json_get_u64(member, "Port") != config->port + 2)
        return error_permanent(err, -EINVAL,
                               "this Nomad gossips on port %" PRIu64 ", but muster uses Port= and the two "
                               "after it; give it port %" PRIu64 " first",
                               json_get_u64(member, "Port"), config->port + 2);
    return require_same(nomad, "Region", json_get_string(tags, "region"), config->region, err)
               ?: require_same(nomad, "Datacenter", json_get_string(tags, "dc"), config->datacenter, err)
               ?: check_tls(nomad, json_get_object(json_get_object(self, "config"), "TLSConfig"), err) ?: check_admission(nomad, err)
               ?: keep_name(nomad, name, region ? (size_t) (region - name) : 0, err);
}

/* The setting lies in the cluster's state, so a server's own settings do not change it. */
static int check_autopilot(Nomad *nomad, Error *err) {
    auto_json json_object *autopilot = NULL;

    int r = ask(nomad, "/v1/operator/autopilot/configuration", &autopilot, err);
    if (r >= 0 && json_get_bool(autopilot, "CleanupDeadServers"))
        return error_permanent(err, -EINVAL,
                               "autopilot removes servers that are merely down, and muster removes them on "
                               "proof; run: nomad operator autopilot set-config -cleanup-dead-servers=false");
    return r;
}

static int check_token(Nomad *nomad, Error *err) {
    auto_json json_object *token = NULL;

    int r = nomad_token(nomad) ? ask(nomad, "/v1/acl/token/self", &token, err) : 0;
    if (r >= 0 &&
        (!str_eq(json_get_string(token, "Type"), "management") || json_get_string(token, "ExpirationTime")))
        return error_permanent(err, -EACCES,
                               "NOMAD_TOKEN must hold a management token that never expires, from: %s",
                               HOW_TO_GET_A_TOKEN);
    return r;
}

static int refuse_stranger(const Nomad *nomad, Error *err) {
    return error_permanent(err, -EEXIST,
                           "%s holds a cluster that has no server in common with this one; give each its own "
                           "Store=",
                           nomad->base.rosters->name);
}

/* Without a store, nothing else would keep two servers from giving the cluster two ids. */
static int check_is_first(const Nomad *nomad, const NomadServers *raft, Error *err) {
    const NomadServer *first = NULL;

    FOR_EACH (server, raft)
        if (!first || nomad_node_in_name(server) > 0 ||
            (nomad_node_in_name(first) == 0 && strcmp(server->id, first->id) < 0))
            first = server;
    if (!first || str_eq(first->id, nomad->data.member_id))
        return 0;
    return error_permanent(
        err, -ENOKEY,
        "without a store, begin with the server at %s: adopt it, run muster secrets export "
        "there, and give the output to muster secrets import here",
        first->endpoint.address);
}

static int check_servers(Nomad *nomad, const Roster *known, Error *err) {
    auto_servers NomadServers raft = { 0 };

    if (nomad_get_raft(nomad, &nomad->base.self, &raft, err) < 0)
        return error_permanent(err, -ESRCH, "only a running voter with quorum can be adopted: %s", err->text);
    if (cluster_is_storeless(nomad->base.config))
        return known ? 0 : check_is_first(nomad, &raft, err);
    FOR_EACH (server, &raft)
        if (!known || roster_find_member(known, server->id))
            return 0;
    return refuse_stranger(nomad, err);
}

static int check_server(Nomad *nomad, const Roster *known, bool *ret_acl, Error *err) {
    auto_json json_object *self = NULL;

    int r = ask(nomad, "/v1/agent/self", &self, err);
    *ret_acl = json_get_bool(json_get_object(json_get_object(self, "config"), "ACL"), "Enabled");
    if (r >= 0)
        r = check_server_settings(nomad, self, err);
    if (r >= 0 && *ret_acl)
        r = check_token(nomad, err);
    return r < 0 ? r : check_servers(nomad, known, err) ?: check_autopilot(nomad, err);
}

static int check_client(Nomad *nomad, const Roster *known, Error *err) {
    auto_free char *path = str_printf("/v1/node/%s", nomad->data.member_id);
    auto_servers NomadServers servers = { 0 };
    auto_json json_object *node = NULL;

    int r = ask(nomad, path, &node, err);
    const char *name = json_get_string(node, "Name") ?: "";
    if (r >= 0)
        r = require_same(nomad, "Datacenter", json_get_string(node, "Datacenter"), nomad->config->datacenter,
                         err)
                ?: check_admission(nomad, err) ?: keep_name(nomad, name, strlen(name), err)
                ?: nomad_get_peers(nomad, &nomad->base.self, &servers, err);
    if (r < 0 || cluster_is_storeless(nomad->base.config))
        return r;
    FOR_EACH (server, &servers)
        FOR_EACH (voter, &known->voters)
            if (endpoint_equal(&server->endpoint, &voter->endpoint))
                return 0;
    return refuse_stranger(nomad, err);
}

/* The first server gives the cluster its id, and its secrets. */
static int prepare_first(Nomad *nomad, EngineData *data, Error *err) {
    auto_free char *cluster_id = random_token();
    auto_json json_object *secrets = NULL;
    bool acl = false;

    if (!nomad->server)
        return error_permanent(err, -ENOENT, "%s",
                               cluster_is_storeless(nomad->base.config)
                                   ? "run muster secrets export --workers on an adopted server, and give the "
                                     "output to muster secrets import here"
                                   : "the store holds no cluster; adopt a voter first");
    if (nomad->tls && !nomad->config->ca_file)
        return section_error(nomad->config->source, "TLS", err,
                             "this Nomad would not trust a CA that muster makes; in [Nomad], set CAFile= and "
                             "CAKeyFile=, or TLS=off, to match it");

    const char *token = getenv("NOMAD_TOKEN");
    if (!str_empty(token) && !str_is_uuid(token))
        return error_permanent(err, -EINVAL, "NOMAD_TOKEN must hold a token's Secret ID, and nothing else");
    str_replace(&nomad->token, token ?: "");
    STR_COPY(data->cluster_id, cluster_id);
    return nomad_begin_adopted_secrets(nomad, cluster_id, &secrets, err)
               ?: check_server(nomad, NULL, &acl, err) ?: nomad_keep_adopted_secrets(nomad, secrets, acl, err);
}

/* 1 if this node can have the secrets of the cluster that it knows of. */
static int has_secrets(const Nomad *nomad, const Roster *known, Error *err) {
    auto_json json_object *secrets = NULL;

    if (!known || !cluster_is_storeless(nomad->base.config))
        return known != NULL;
    return secrets_read(nomad->base.rosters, known->generation,
                        nomad->server ? SECRETS_OF_VOTERS : SECRETS_OF_WORKERS, &secrets, err);
}

int nomad_prepare_adoption(Engine *engine, const Roster *known, EngineData *data, Error *err) {
    Nomad *nomad = as_nomad(engine);

    nomad->data = *data;
    int r = check_process(nomad, err) ?: has_secrets(nomad, known, err);
    if (r <= 0)
        return r ?: prepare_first(nomad, data, err);

    STR_COPY(data->cluster_id, known->cluster_id);
    r = nomad_fetch_secrets(nomad, known, err);
    if (r >= 0)
        r = nomad_ensure_certificate(nomad, false, err);
    if (r < 0)
        return r;
    return nomad->server ? check_server(nomad, known, &(bool){ false }, err)
                         : check_client(nomad, known, err);
}

/* The name stays: the gossip pool takes a new one for a new server, and jobs may be tied to a client's. */
int nomad_record_adoption(Engine *engine, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_servers NomadServers servers = { 0 };
    NomadNote note = { 0 };

    STR_COPY(note.cluster_id, nomad->data.cluster_id);
    STR_COPY(note.name, nomad->adopted_name);
    int r = nomad_get_peers(nomad, &engine->self, &servers, err);
    if (r >= 0)
        r = nomad_write_note(nomad, &note, err);
    return r < 0 ? r : nomad_note_servers(nomad, &servers, err);
}
