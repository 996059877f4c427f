#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "config/value.h"
#include "pki/certificate_files.h"
#include "roster/secrets.h"
#include "roster/stamp.h"

#define DAY (24 * HOUR)
#define LIFETIME_MIN (10 * SECOND)
#define LIFETIME_MAX (3650 * DAY)

static int read_order(const Options *options, CertificateOrder *ret, Error *err) {
    const char *name = options->argument;

    *ret = (CertificateOrder){ .holder = name, .lifetime = 365 * DAY };
    if (!name || !options->out)
        return error_permanent(err, -EINVAL,
                               "name the client and a directory: muster client-cert NAME --out DIR");
    if (!name_is_valid(name))
        return error_permanent(err, -EINVAL, "NAME must be " NAME_RULE);

    /* The files of the first two would be the CA's and a member's; the last is what marks a peer. */
    if (str_eq(name, "ca") || str_eq(name, "member") || strcasecmp(name, "localhost") == 0)
        return error_permanent(err, -EINVAL, "the name %s is reserved; choose another", name);
    if (options->lifetime && (!duration_parse(options->lifetime, &ret->lifetime) ||
                              ret->lifetime < LIFETIME_MIN || ret->lifetime > LIFETIME_MAX))
        return error_permanent(err, -EINVAL, "--lifetime takes a time such as 90d, from 10s to 3650d");
    return 0;
}

/* A member's own copy comes first, so that the store need not be up. */
static int read_secrets(ClusterSession *session, json_object **ret, Error *err) {
    if (session->engine) {
        auto_free char *home =
            stamp_directory(session->engine->ops->service->data_directory(session->context.config));
        auto_free char *path = path_join(home, "secrets.json");
        int r = json_read_file(path, ret, err);
        if (r != -ENOENT)
            return r < 0 ? r : json_check_format(*ret, SECRETS_FORMAT, path, err);
    }

    int r = session_read_roster(session, err);
    if (r >= 0 && session->roster->phase != FORMED)
        return error_set(err, -EAGAIN, "cluster %s is still being founded; try again once it is ready",
                         session->roster->name);
    return r < 0
               ? r
               : secrets_require(session->rosters, session->roster->generation, SECRETS_OF_VOTERS, ret, err);
}

static int find_operators_authority(const Engine *engine, KeyPair *ret, Error *err) {
    int r = engine && engine->ops->secrets->read_operators_authority
                ? engine->ops->secrets->read_operators_authority(engine->config, ret, err)
                : 0;

    if (r == 0)
        return error_permanent(
            err, -ENOKEY,
            "this cluster uses the operator's CA, whose key muster does not keep; run this "
            "without --store where CAKeyFile= is set, or have that CA issue the certificate");
    return r;
}

static int find_authority(ClusterSession *session, KeyPair *ret, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = read_secrets(session, &secrets, err);
    if (r < 0)
        return r;

    if (json_get_bool(secrets, "operators_ca"))
        return find_operators_authority(session->engine, ret, err);
    if (!json_get_string(secrets, "ca_key"))
        return error_permanent(
            err, -ENOKEY, "muster keeps no CA for this cluster: it has TLS=off, or its engine has its own");
    *ret = (KeyPair){ str_dup(json_get_string(secrets, "ca_certificate")),
                      str_dup(json_get_string(secrets, "ca_key")) };
    return 0;
}

int client_cert_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    auto_key_pair KeyPair authority = { 0 };
    CertificateOrder order;
    Error err = { 0 };

    if (read_order(options, &order, &err) < 0)
        return print_failure(&err, EX_USAGE);
    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    auto_certificate_files CertificateFiles files = certificate_files_in(options->out, order.holder);
    if (find_authority(&session, &authority, &err) < 0 || directory_make(options->out, 0755, &err) < 0 ||
        certificate_hand_out(&authority, &order, &files, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    time_t end = certificate_files_expiry(&files).certificate;
    printf("CA:          %s\nCertificate: %s\nKey:         %s\nValid until %s; run this again to renew it.\n",
           files.ca, files.certificate, files.key, date_text(end, "%F %T UTC").text);
    return EXIT_SUCCESS;
}
