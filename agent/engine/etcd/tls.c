#include "engine/etcd/tls.h"

#include <sys/stat.h>

#include "base/log.h"
#include "engine/authority.h"
#include "engine/ownership.h"
#include "engine/secrets.h"
#include "roster/secrets.h"

/* Every member's certificate has this name, and no client's has. */
#define MEMBERS_NAME "localhost"

/* Where a cluster's trust comes from. It is fixed at founding. */
typedef enum {
    TRUST_NONE,
    TRUST_MUSTER,
    TRUST_OPERATOR, /* whether muster issues certificates from that CA or is given them */
} TrustSource;

static TrustSource trust_of(const Etcd *etcd) {
    return !etcd->tls ? TRUST_NONE : etcd->config->ca_file ? TRUST_OPERATOR : TRUST_MUSTER;
}

static bool is_provided(const EtcdConfig *config) {
    return str_eq(config->tls, "provided");
}

static int check_keys_belong(const EtcdConfig *config, Error *err) {
    static const struct {
        const char *key, *modes;
    } uses[] = {
        { "ServerNames", "auto" },      { "CAKeyFile", "auto" },       { "CAFile", "auto or provided" },
        { "CertFile", "provided" },     { "KeyFile", "provided" },     { "PeerCAFile", "provided" },
        { "PeerCertFile", "provided" }, { "PeerKeyFile", "provided" },
    };

    for (size_t i = 0; i < ELEMENTS(uses); i++)
        if (section_has(config->source, uses[i].key) && !strstr(uses[i].modes, config->tls))
            return section_error(config->source, uses[i].key, err,
                                 "%s= has no effect with TLS=%s; it goes with TLS=%s", uses[i].key,
                                 config->tls, uses[i].modes);
    return 0;
}

int etcd_check_tls_config(const EtcdConfig *config, Error *err) {
    const Section *source = config->source;

    int r = check_keys_belong(config, err);
    if (r < 0)
        return r;
    if (is_provided(config) && !(config->ca_file && config->cert_file && config->key_file))
        return section_error(source, "TLS", err, "TLS=provided needs CAFile=, CertFile= and KeyFile=");
    if (!is_provided(config) && !config->ca_file != !config->ca_key_file)
        return section_error(source, config->ca_file ? "CAFile" : "CAKeyFile", err,
                             "to issue certificates from your CA, muster needs both CAFile= and CAKeyFile=; "
                             "to bring the certificates yourself, set TLS=provided");
    if (!config->peer_cert_file != !config->peer_key_file)
        return section_error(source, config->peer_cert_file ? "PeerCertFile" : "PeerKeyFile", err,
                             "PeerCertFile= and PeerKeyFile= go together");

    return engine_check_server_names(source, &config->server_names, err);
}

void etcd_name_tls_files(Etcd *etcd, const char *home) {
    const EtcdConfig *config = etcd->config;
    const CertificateFiles *client = &etcd->client_files;

    etcd->client_files = is_provided(config)
                             ? (CertificateFiles){ str_dup(config->ca_file), str_dup(config->cert_file),
                                                   str_dup(config->key_file) }
                             : certificate_files_in(home, "member");
    etcd->peer_files = (CertificateFiles){ str_dup(config->peer_ca_file ?: client->ca),
                                           str_dup(config->peer_cert_file ?: client->certificate),
                                           str_dup(config->peer_key_file ?: client->key) };
}

static int check_provided_files(const Etcd *etcd, Error *err) {
    int r = certificate_files_check(&etcd->client_files, etcd->base.self.address, err);

    return r < 0 ? r : certificate_files_check(&etcd->peer_files, etcd->base.self.address, err);
}

int etcd_read_operators_authority(const Config *config, KeyPair *ret, Error *err) {
    if (!etcd_config(config)->ca_key_file)
        return 0;

    int r = authority_read(etcd_config(config)->ca_file, etcd_config(config)->ca_key_file, ret, err);
    return r < 0 ? r : 1;
}

int etcd_check_tls_files(const Etcd *etcd, Error *err) {
    auto_key_pair KeyPair authority = { 0 };

    /* Certificates expire on all members at once, and an engine that is kept down gets its VM replaced. */
    if (access(etcd->secrets_file, F_OK) == 0 && access(etcd->member_directory, F_OK) == 0)
        return 0;
    if (is_provided(etcd->config))
        return check_provided_files(etcd, err);

    int r = etcd_read_operators_authority(etcd->base.config, &authority, err);
    return MIN(r, 0);
}

/* Nothing of the operator's CA is copied to the store. */
static void describe_trust(const Etcd *etcd, const KeyPair *authority, json_object *secrets) {
    json_set_string(secrets, "ca_certificate", authority->certificate);
    json_set_string(secrets, "ca_key", authority->key);
    if (trust_of(etcd) == TRUST_OPERATOR)
        json_set_bool(secrets, "operators_ca", true);
}

static int create_secrets(Engine *engine, const Roster *claim, json_object *secrets, Error *err) {
    auto_key_pair KeyPair authority = { 0 };

    int r = trust_of(as_etcd(engine)) == TRUST_MUSTER ? authority_create(claim->name, &authority, err) : 0;
    describe_trust(as_etcd(engine), &authority, secrets);
    return r;
}

static int check_same_mode(const Engine *engine, json_object *secrets, Error *err) {
    const Etcd *etcd = (const Etcd *) engine;
    static const char *const settings[] = {
        [TRUST_NONE] = "TLS=off",
        [TRUST_MUSTER] = "TLS=auto",
        [TRUST_OPERATOR] = "the operator's CAFile=",
    };
    TrustSource founded = json_get_bool(secrets, "operators_ca")       ? TRUST_OPERATOR
                          : json_get_string(secrets, "ca_certificate") ? TRUST_MUSTER
                                                                       : TRUST_NONE;

    if (founded == trust_of(etcd))
        return 0;
    return section_error(etcd->config->source, "TLS", err,
                         "the cluster was founded with %s, but this node has %s; make them the same",
                         settings[founded], settings[trust_of(etcd)]);
}

const SecretsKind etcd_secrets_kind = { .create = create_secrets, .check = check_same_mode };

int etcd_fetch_secrets(Etcd *etcd, const Roster *roster, Error *err) {
    return engine_secrets_fetch(&etcd->base, etcd->base.ops->secrets->kind, roster, err);
}

int etcd_provide_secrets(Engine *engine, Error *err) {
    Etcd *etcd = as_etcd(engine);
    Host *host = engine->host;
    auto_json json_object *earlier = NULL;
    auto_json json_object *secrets = json_new_object();

    if (trust_of(etcd) == TRUST_MUSTER)
        return 0;
    json_set_u64(secrets, "format", SECRETS_FORMAT);
    describe_trust(etcd, &(KeyPair){ 0 }, secrets);

    /* A CA key is never overwritten: the mismatch is reported next. */
    int r = host->ops->read_record(host, etcd->secrets_file, &earlier, err);
    if (r == -ENOENT || (r >= 0 && !json_get_string(earlier, "ca_key")))
        r = directory_make(etcd->config->data_directory, 0700, err)
                ?: host->ops->write_record(host, etcd->secrets_file, secrets, err);
    if (r >= 0)
        r = etcd_ensure_certificate(etcd, err);
    return r < 0 ? r : 1;
}

int etcd_publish_secrets(Engine *engine, const char *generation, Error *err) {
    return engine_secrets_publish(engine, engine->ops->secrets->kind, generation, err);
}

/* A running etcd reads the key at each handshake, so one that had to be made anew must be its user's. */
static int share_key(const Etcd *etcd, Error *err) {
    struct stat data;

    if (stat(etcd->config->data_directory, &data) < 0)
        return error_errno(err, "cannot look at %s", etcd->config->data_directory);

    const NewOwner to = { .uid = data.st_uid, .gid = data.st_gid };
    return to.uid == geteuid() ? 0 : chown_path(&to, etcd->client_files.key, err);
}

static int keep_fresh(Etcd *etcd, json_object *secrets, bool running, Error *err) {
    auto_strlist StrList names = { 0 };
    const CertificateOrder order = { etcd->base.node_id, &names,
                                     etcd->base.config->cluster.certificate_lifetime };

    /* Peers compare a connection's source address with these, and on loopback that is 127.0.0.1. */
    strlist_add(&names, etcd->base.self.address);
    strlist_split(&names, "127.0.0.1 ::1 " MEMBERS_NAME, " ");
    FOR_EACH (name, &etcd->config->server_names)
        strlist_add(&names, *name);

    int r = engine_keep_certificate(&etcd->base, secrets, &order, running, err);
    if (r <= 0)
        return r;
    log_info("issued this member a new certificate");

    /* Open connections were made with the old files. */
    http_free(etcd->http);
    etcd->http = http_new();
    return running ? share_key(etcd, err) : 0;
}

static int ensure_certificate(Etcd *etcd, bool running, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = engine_secrets_read(&etcd->base, etcd->base.ops->secrets->kind, &secrets, err);
    if (r < 0 || !etcd->tls || is_provided(etcd->config))
        return r;

    /* A member that cannot renew starts with what it has; etcd_renew() reports the trouble. */
    r = keep_fresh(etcd, secrets, running, err);
    return r < 0 && etcd->data.present && certificate_files_expiry(&etcd->client_files).certificate ? 0 : r;
}

int etcd_ensure_certificate(Etcd *etcd, Error *err) {
    return ensure_certificate(etcd, etcd->view.running, err);
}

int etcd_prepare_tls_for_start(Etcd *etcd, Error *err) {
    return ensure_certificate(etcd, false, err);
}

int etcd_ensure_root_certificate(Etcd *etcd, CertificateFiles *ret, Error *err) {
    const CertificateOrder order = { "root", NULL, etcd->base.config->cluster.certificate_lifetime };
    auto_free char *home = path_parent(etcd->secrets_file);
    auto_json json_object *secrets = NULL;
    auto_key_pair KeyPair authority = { 0 };

    if (!etcd->tls || is_provided(etcd->config))
        return error_permanent(
            err, -EACCES,
            "etcd's user authentication is on, and with TLS=%s muster cannot issue itself a "
            "certificate for the user root; turn it off, or set CAKeyFile= with TLS=auto",
            etcd->config->tls);

    /* As if etcd ran, so that its copy of the CAs is left alone. */
    *ret = certificate_files_in(home, order.holder);
    int r = engine_secrets_read(&etcd->base, etcd->base.ops->secrets->kind, &secrets, err);
    if (r >= 0)
        r = engine_authority_in_use(&etcd->base, secrets, &authority, err);
    return r < 0 ? r : certificate_keep_fresh(&authority, &order, ret, false, err);
}

static Expiry earliest(Expiry a, Expiry b) {
    return (Expiry){ MIN(a.certificate, b.certificate), MIN(a.authority, b.authority) };
}

int etcd_renew(Engine *engine, Expiry *ret, Error *err) {
    Etcd *etcd = as_etcd(engine);
    auto_json json_object *secrets = NULL;

    if (!etcd->tls)
        return 0;
    if (is_provided(etcd->config)) {
        *ret = earliest(certificate_files_expiry(&etcd->client_files),
                        certificate_files_expiry(&etcd->peer_files));
        return check_provided_files(etcd, err);
    }

    int r = engine_secrets_read(&etcd->base, etcd->base.ops->secrets->kind, &secrets, err);
    if (r == -ENOENT && !etcd->view.running)
        return 0;
    if (r >= 0)
        r = keep_fresh(etcd, secrets, etcd->view.running || etcd->runner.launched, err);
    *ret = certificate_files_expiry(&etcd->client_files);
    return r;
}

static void add_flags(const CertificateFiles *files, const char *side, StrList *argv) {
    strlist_addf(argv, "--%sclient-cert-auth=true", side);
    strlist_addf(argv, "--%strusted-ca-file=%s", side, files->ca);
    strlist_addf(argv, "--%scert-file=%s", side, files->certificate);
    strlist_addf(argv, "--%skey-file=%s", side, files->key);
}

void etcd_add_tls(const Etcd *etcd, Launch *launch) {
    if (!etcd->tls)
        return;
    add_flags(&etcd->client_files, "", &launch->argv);
    add_flags(&etcd->peer_files, "peer-", &launch->argv);

    /* Or a client could speak Raft, past etcd's own permissions. The operator's certificates may lack the
     * name. */
    if (trust_of(etcd) == TRUST_MUSTER)
        strlist_add(&launch->argv, "--peer-cert-allowed-hostname=" MEMBERS_NAME);
    if (!is_provided(etcd->config))
        strlist_add(&launch->own_paths, etcd->client_files.key);
}
