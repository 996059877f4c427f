#include "cluster/etcd/tls.h"

#include "cluster/certificates.h"
#include "cluster/secrets.h"

static int create_secrets(Etcd *etcd, const Roster *roster, Error *err) {
    auto_json json_object *secrets = json_new_object();
    auto_key_pair KeyPair authority = { 0 };

    int r = etcd->tls ? authority_create(roster->name, &authority, err) : 0;
    if (r < 0)
        return r;
    json_set_string(secrets, "ca_certificate", authority.certificate);
    json_set_string(secrets, "ca_key", authority.key);
    return secrets_write(etcd->base.store, roster->generation, SECRETS_OF_VOTERS, secrets, true, err);
}

static int check_same_mode(const Etcd *etcd, json_object *secrets, Error *err) {
    bool cluster_tls = json_get_string(secrets, "ca_certificate") != NULL;

    if (cluster_tls == etcd->tls)
        return 0;
    return section_error(etcd->config->source, "TLS", err,
                         "the cluster was founded with TLS=%s, but this node has TLS=%s; make them the same",
                         cluster_tls ? "auto" : "off", etcd->config->tls);
}

int etcd_fetch_secrets(Etcd *etcd, const Roster *roster, Error *err) {
    Host *host = etcd->base.host;
    auto_json json_object *secrets = NULL;

    int r = roster->formed ? 0 : create_secrets(etcd, roster, err);
    if (r >= 0)
        r = secrets_require(etcd->base.store, roster->generation, SECRETS_OF_VOTERS, &secrets, err);
    if (r >= 0)
        r = check_same_mode(etcd, secrets, err);
    return r < 0 ? r : host->ops->write_record(host, etcd->secrets_file, secrets, err);
}

static int read_local_secrets(Etcd *etcd, json_object **ret, Error *err) {
    Host *host = etcd->base.host;

    int r = host->ops->read_record(host, etcd->secrets_file, ret, err);
    if (r == -ENOENT)
        return error_fatal(err, r, "%s is missing; copy it from another member", etcd->secrets_file);
    return r < 0 ? r : json_check_format(*ret, SECRETS_FORMAT, etcd->secrets_file, err);
}

int etcd_publish_secrets(Engine *engine, const char *generation, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = read_local_secrets(as_etcd(engine), &secrets, err);
    return r < 0 ? r : secrets_write(engine->store, generation, SECRETS_OF_VOTERS, secrets, true, err);
}

static char *read_if_there(const char *path) {
    auto_buffer Buffer text = { 0 };

    return file_read(path, 64 * KIB, &text, &(Error){ 0 }) < 0 ? NULL : buffer_take(&text);
}

static int write_text(const char *path, const char *text, mode_t mode, Error *err) {
    return file_write(path, text, strlen(text), mode, WRITE_DURABLE, err);
}

int etcd_ensure_certificate(Etcd *etcd, Error *err) {
    auto_json json_object *secrets = NULL;
    auto_strlist StrList names = { 0 };

    int r = read_local_secrets(etcd, &secrets, err);
    if (r >= 0)
        r = check_same_mode(etcd, secrets, err);
    if (r < 0 || !etcd->tls)
        return r;

    /* Peers compare a connection's source address with these, and on loopback that is 127.0.0.1. */
    strlist_add(&names, etcd->base.self.address);
    strlist_split(&names, "127.0.0.1 ::1 localhost", " ");

    auto_key_pair KeyPair authority = { str_dup(json_get_string(secrets, "ca_certificate")),
                                        str_dup(json_get_string(secrets, "ca_key")) };
    auto_key_pair KeyPair own = { read_if_there(etcd->cert_file), read_if_there(etcd->key_file) };
    auto_free char *trusted = read_if_there(etcd->ca_file);
    if (str_eq(trusted, authority.certificate) && certificate_fits(&authority, &own, &names))
        return 0;

    r = certificate_issue(&authority, etcd->base.node_id, &names, &own, err);
    if (r >= 0)
        r = write_text(etcd->ca_file, authority.certificate, 0644, err);
    if (r >= 0)
        r = write_text(etcd->cert_file, own.certificate, 0644, err);
    if (r >= 0)
        r = write_text(etcd->key_file, own.key, 0600, err);

    /* Open connections were made with the old files. */
    http_free(etcd->http);
    etcd->http = http_new();
    return r;
}
