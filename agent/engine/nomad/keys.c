#include "engine/nomad/keys.h"

#include <openssl/sha.h>

#include "base/encoding.h"
#include "base/log.h"
#include "engine/authority.h"
#include "engine/nomad/disk.h"
#include "engine/secrets.h"
#include "roster/secrets.h"

char *nomad_certified_name(const Nomad *nomad, const char *role) {
    return str_printf("%s.%s.nomad", role, nomad->config->region);
}

static void add_names(const Nomad *nomad, const char *role, StrList *names) {
    auto_free char *name = nomad_certified_name(nomad, role);

    strlist_add(names, name);
    strlist_split(names, "127.0.0.1 ::1 localhost", " ");
}

int nomad_read_operators_authority(const Config *config, KeyPair *ret, Error *err) {
    const NomadConfig *nomad = nomad_config(config);

    if (!nomad->ca_file || !str_eq(config->cluster.role, "voter"))
        return 0;

    int r = authority_read(nomad->ca_file, nomad->ca_key_file, ret, err);
    return r < 0 ? r : 1;
}

int nomad_check_tls_files(const Nomad *nomad, Error *err) {
    auto_key_pair KeyPair authority = { 0 };

    if (certificate_files_expiry(&nomad->files).certificate)
        return 0;
    return MIN(nomad_read_operators_authority(nomad->base.config, &authority, err), 0);
}

/* Without a store, nothing could bring them a new one. So it lasts as long as its CA. */
static Usec lifetime_for_clients(const Config *config) {
    return cluster_is_storeless(config) ? 24 * HOUR * 36525 : config->cluster.certificate_lifetime;
}

/* Each has a new key, so that a stolen one expires. The first release's lasts as long as its CA, so nothing
 * is gained by replacing it, and that release's clients could not follow. */
static int renew_workers(Engine *engine, json_object *secrets, Error *err) {
    auto_key_pair KeyPair authority = { 0 };
    auto_key_pair KeyPair clients = { str_dup(json_get_string(secrets, "client_certificate")),
                                      str_dup(json_get_string(secrets, "client_key")) };
    auto_strlist StrList names = { 0 };
    const CertificateOrder order = { "clients", &names, lifetime_for_clients(engine->config) };

    add_names(as_nomad(engine), "client", &names);
    int r = engine_authority(engine, secrets, false, &authority, err);
    if (r < 0)
        return r;

    Expiry expiry = certificate_expiry(authority.certificate, clients.certificate);
    CertificateState state = certificate_judge(&authority, &order, time(NULL), &clients);
    if (state == CERTIFICATE_FRESH || (state == CERTIFICATE_DUE && expiry.certificate == expiry.authority))
        return 0;

    key_pair_clear(&clients);
    r = certificate_issue(&authority, &order, time(NULL), &clients, err);
    if (r < 0)
        return r;
    json_set_string(secrets, "ca_certificate", authority.certificate);
    json_set_string(secrets, "client_certificate", clients.certificate);
    json_set_string(secrets, "client_key", clients.key);
    return 1;
}

static int add_certificates(Nomad *nomad, const char *cluster_name, json_object *secrets, Error *err) {
    auto_key_pair KeyPair authority = { 0 };

    int r = nomad->config->ca_file ? 0 : authority_create(cluster_name, &authority, err);
    if (nomad->config->ca_file)
        json_set_bool(secrets, "operators_ca", true);
    json_set_string(secrets, "ca_certificate", authority.certificate);
    json_set_string(secrets, "ca_key", authority.key);
    return r < 0 ? r : MIN(renew_workers(&nomad->base, secrets, err), 0);
}

static bool wants_acl(const NomadConfig *config, bool if_unset) {
    return section_has(config->source, "ACL") ? config->acl : if_unset;
}

static int create_secrets(Engine *engine, const Roster *claim, json_object *secrets, Error *err) {
    Nomad *nomad = as_nomad(engine);
    auto_free char *first_half = nomad_random_uuid(nomad);
    auto_free char *second_half = nomad_random_uuid(nomad);
    auto_free char *seed = str_printf("%s-%s", first_half, second_half);
    bool acl = wants_acl(nomad->config, true);
    auto_free char *token = acl ? nomad_random_uuid(nomad) : NULL;

    json_set_string(secrets, "region", nomad->config->region);
    json_set_bool(secrets, "acl", acl);
    json_set_string(secrets, "acl_token", token);
    json_set_string(secrets, "gossip_secret", seed);
    return nomad->tls ? add_certificates(nomad, claim->name, secrets, err) : 0;
}

static int check_secrets(const Engine *engine, json_object *secrets, Error *err) {
    const NomadConfig *config = nomad_config(engine->config);
    bool acl = json_get_bool(secrets, "acl");
    const struct {
        const char *key, *founded, *here;
    } settings[] = {
        { "TLS", json_get_string(secrets, "ca_certificate") ? "auto" : "off", config->tls },
        { "ACL", acl ? "yes" : "no", wants_acl(config, acl) ? "yes" : "no" },
        { "Region", json_get_string(secrets, "region") ?: "", config->region },
    };

    for (size_t i = 0; i < ELEMENTS(settings); i++)
        if (!str_eq(settings[i].founded, settings[i].here))
            return section_error(
                config->source, settings[i].key, err,
                "the cluster was founded with %s=%s, but this node has %s=%s; make them the same",
                settings[i].key, settings[i].founded, settings[i].key, settings[i].here);
    if (!config->verify_https_client && !acl && !section_has(config->source, "ACL"))
        return section_error(config->source, "VerifyHTTPSClient", err,
                             "the cluster has no ACLs, so VerifyHTTPSClient=no would let anyone run any job; "
                             "remove it, or add ACL=no if you mean that");
    if (!str_eq(engine->config->cluster.role, "voter"))
        return 0;
    if (!json_get_string(secrets, "gossip_secret"))
        return error_permanent(err, -EBADMSG, "%s/muster/secrets.json is not a server's; copy it from one",
                               config->data_directory);
    if (trust_is_operators(secrets) != (config->ca_file != NULL))
        return section_error(config->source, "CAFile", err,
                             "the cluster was founded %s CAFile=, and this server must be the same",
                             config->ca_file ? "without" : "with");
    return 0;
}

static void share_with_clients(json_object *of_voters, json_object *of_workers) {
    static const char *const shared[] = { "region", "client_certificate", "client_key" };

    for (size_t i = 0; i < ELEMENTS(shared); i++)
        json_set_string(of_workers, shared[i], json_get_string(of_voters, shared[i]));
    json_set_bool(of_workers, "acl", json_get_bool(of_voters, "acl"));
    trust_share(of_voters, of_workers);
}

static uint64_t started_with(const Engine *engine) {
    auto_free char *path = path_join(((const Nomad *) engine)->home, "nomad.json");
    auto_json json_object *settings = NULL;
    uint64_t version = 0;

    (void) json_read_file(path, &settings, &(Error){ 0 });
    const char *text =
        json_get_string(json_get_object(json_get_object(settings, "client"), "meta"), NOMAD_TRUST_META);
    return text && str_to_u64(text, &version) ? version : 0;
}

const SecretsKind nomad_secrets_kind = { create_secrets, check_secrets, share_with_clients, renew_workers,
                                         started_with };

int nomad_fetch_secrets(Nomad *nomad, const Roster *roster, Error *err) {
    str_replace(&nomad->token, NULL);
    return engine_secrets_fetch(&nomad->base, &nomad_secrets_kind, roster, err);
}

static int read_secrets(const Nomad *nomad, json_object **ret, Error *err) {
    return engine_secrets_read(&nomad->base, &nomad_secrets_kind, ret, err);
}

int nomad_publish_secrets(Engine *engine, const char *generation, Error *err) {
    return as_nomad(engine)->server ? engine_secrets_publish(engine, &nomad_secrets_kind, generation, err)
                                    : 0;
}

const char *nomad_token(Nomad *nomad) {
    auto_json json_object *secrets = NULL;

    if (!nomad->token && read_secrets(nomad, &secrets, &(Error){ 0 }) >= 0)
        nomad->token = !json_get_bool(secrets, "acl") ? str_dup("")
                       : nomad->server                ? str_dup(json_get_string(secrets, "acl_token"))
                                                      : nomad_client_secret(nomad);
    return str_empty(nomad->token) ? NULL : nomad->token;
}

int nomad_read_security(const Nomad *nomad, bool *ret_acl, uint64_t *ret_trust, char **ret_gossip_key,
                        Error *err) {
    auto_json json_object *secrets = NULL;
    unsigned char key[SHA256_DIGEST_LENGTH];

    int r = read_secrets(nomad, &secrets, err);
    *ret_acl = json_get_bool(secrets, "acl");
    *ret_trust = trust_version(secrets);
    if (r < 0 || !nomad->server)
        return r;

    json_object *adopted = json_get_object(secrets, "adopted");
    if (str_eq(json_get_string(adopted, "cluster_id"), nomad->data.cluster_id)) {
        *ret_gossip_key = str_dup(json_get_string(adopted, "gossip_key"));
        return 0;
    }

    /* `muster found` carries the secrets over, so the cluster id keeps the old cluster's servers out. */
    auto_free char *text =
        str_printf("%s %s", json_get_string(secrets, "gossip_secret"), nomad->data.cluster_id);
    SHA256((const unsigned char *) text, strlen(text), key);
    *ret_gossip_key = base64_encode(key, sizeof(key));
    return 0;
}

static int issue_own(Nomad *nomad, json_object *secrets, bool running, Error *err) {
    auto_strlist StrList names = { 0 };
    const CertificateOrder order = { nomad->base.node_id, &names,
                                     nomad->base.config->cluster.certificate_lifetime };

    strlist_add(&names, nomad->base.self.address);
    add_names(nomad, "server", &names);
    strlist_extend(&names, &nomad->config->server_names);
    int r = engine_keep_certificate(&nomad->base, secrets, &order, running, err);
    if (r > 0)
        log_info("issued this server a new certificate");
    return r;
}

int nomad_begin_adopted_secrets(Nomad *nomad, const char *cluster_id, json_object **ret, Error *err) {
    auto_free char *path = engine_secrets_path(&nomad->base);
    auto_json json_object *earlier = NULL;
    auto_free char *gossip_key = NULL;

    if (json_read_file(path, &earlier, err) >= 0 && json_get_string(earlier, "ca_key"))
        return error_permanent(err, -EEXIST, "%s holds a CA's key, which would be lost; move it away", path);

    *ret = json_new_object();
    int r = nomad_read_gossip_key(nomad, &gossip_key, err);
    if (r >= 0)
        r = create_secrets(&nomad->base, &(Roster){ 0 }, *ret, err);
    json_set_u64(*ret, "format", SECRETS_FORMAT);

    json_object *adopted = json_set(*ret, "adopted", json_new_object());
    json_set_string(adopted, "cluster_id", cluster_id);
    json_set_string(adopted, "gossip_key", gossip_key);
    if (r >= 0)
        r = directory_make(nomad->home, 0755, err);
    return MIN(r < 0 || !nomad->tls ? r : issue_own(nomad, *ret, false, err), 0);
}

int nomad_keep_adopted_secrets(Nomad *nomad, json_object *secrets, bool acl, Error *err) {
    auto_free char *path = engine_secrets_path(&nomad->base);

    json_set_bool(secrets, "acl", acl);
    json_set_string(secrets, "acl_token", acl ? nomad_token(nomad) : NULL);
    return check_secrets(&nomad->base, secrets, err)
               ?: nomad->base.host->ops->write_record(nomad->base.host, path, secrets, err);
}

static int copy_shared(Nomad *nomad, json_object *secrets, Error *err) {
    const struct {
        const char *field, *path;
        mode_t mode;
    } parts[] = {
        { "ca_certificate", nomad->files.ca, 0644 },
        { "client_key", nomad->files.key, 0600 },
        { "client_certificate", nomad->files.certificate, 0644 },
    };
    int r = 0, changed = 0;

    for (size_t i = 0; r >= 0 && i < ELEMENTS(parts); i++) {
        const char *text = json_get_string(secrets, parts[i].field) ?: "";
        auto_buffer Buffer present = { 0 };
        if (file_read(parts[i].path, 64 * KIB, &present, err) >= 0 && str_eq(buffer_text(&present), text))
            continue;
        r = file_write(parts[i].path, text, strlen(text), parts[i].mode, WRITE_DURABLE, err);
        changed = 1;
    }
    return r < 0 ? r : changed;
}

int nomad_ensure_certificate(Nomad *nomad, bool running, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = read_secrets(nomad, &secrets, err);
    if (r < 0 || !nomad->tls)
        return r;
    if (!nomad->server && running && started_with(&nomad->base) != trust_version(secrets))
        return 0;
    r = nomad->server ? issue_own(nomad, secrets, running, err) : copy_shared(nomad, secrets, err);

    /* A member that cannot renew starts with what it has; nomad_renew() reports the trouble. */
    if (r < 0 && !running && nomad->data.present && nomad->server &&
        certificate_files_expiry(&nomad->files).certificate > time(NULL))
        return 0;
    if (r <= 0)
        return r;

    /* Open connections were made with the old files. */
    http_free(nomad->http);
    nomad->http = http_new();
    return 0;
}
