#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "config/value.h"
#include "engine/authority.h"
#include "engine/secrets.h"
#include "roster/secrets.h"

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

static int read_stored(ClusterSession *session, json_object **ret, Error *err) {
    int r = session_read_roster(session, err);
    if (r >= 0 && session->roster->phase != FORMED)
        return error_set(err, -EAGAIN, "cluster %s is still being founded; try again once it is ready",
                         session->roster->name);
    return r < 0
               ? r
               : secrets_require(session->rosters, session->roster->generation, SECRETS_OF_VOTERS, ret, err);
}

/* A member's own copy comes first, so that the store need not be up. In a rotation it may be a moment behind.
 */
static int read_secrets(ClusterSession *session, json_object **ret, Error *err) {
    auto_free char *path = session->engine ? engine_secrets_path(session->engine) : NULL;
    auto_json json_object *stored = NULL;

    int r = path ? json_read_file(path, ret, err) : -ENOENT;
    if (r == -ENOENT)
        return read_stored(session, ret, err);
    if (r >= 0)
        r = json_check_format(*ret, SECRETS_FORMAT, path, err);
    if (r >= 0 && trust_stage(*ret) != TRUST_SETTLED && read_stored(session, &stored, err) >= 0 &&
        secrets_are_newer(stored, *ret)) {
        json_object_put(*ret);
        *ret = TAKE(stored);
    }
    return r;
}

int client_cert_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    auto_key_pair KeyPair authority = { 0 };
    auto_json json_object *secrets = NULL;
    CertificateOrder order;
    Error err = { 0 };

    if (read_order(options, &order, &err) < 0)
        return print_failure(&err, EX_USAGE);
    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;

    auto_certificate_files CertificateFiles files = certificate_files_in(options->out, order.holder);
    if (read_secrets(&session, &secrets, &err) < 0 ||
        engine_authority(session.engine, secrets, true, &authority, &err) < 0 ||
        directory_make(options->out, 0755, &err) < 0 ||
        certificate_hand_out(&authority, trust_retired(secrets), &order, &files, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    time_t end = certificate_files_expiry(&files).certificate;
    printf("CA:          %s\nCertificate: %s\nKey:         %s\nValid until %s; run this again to renew it.\n",
           files.ca, files.certificate, files.key, date_text(end, "%F %T UTC").text);
    return EXIT_SUCCESS;
}
