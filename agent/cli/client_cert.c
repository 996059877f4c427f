#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "config/value.h"
#include "engine/authority.h"

static int read_order(const Options *options, CertificateOrder *ret, Error *err) {
    const char *name = options->argument;

    *ret = (CertificateOrder){ .holder = name, .lifetime = 365 * (24 * HOUR) };
    if (!name || !options->out)
        return error_permanent(err, -EINVAL,
                               "name the client and a directory: muster client-cert NAME --out DIR");
    if (!name_is_valid(name))
        return error_permanent(err, -EINVAL, "NAME must be " NAME_RULE);

    /* The files of the first two would be the CA's and a member's; the last is what marks a peer. */
    if (str_eq(name, "ca") || str_eq(name, "member") || strcasecmp(name, "localhost") == 0)
        return error_permanent(err, -EINVAL, "the name %s is reserved; choose another", name);
    return options_read_lifetime(options, &ret->lifetime, err);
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
    if (session_read_secrets(&session, &secrets, &err) < 0 ||
        engine_authority(session.engine, secrets, true, &authority, &err) < 0 ||
        directory_make(options->out, 0755, &err) < 0 ||
        certificate_hand_out(&authority, trust_retired(secrets), &order, &files, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    time_t end = certificate_files_expiry(&files).certificate;
    printf("CA:          %s\nCertificate: %s\nKey:         %s\nValid until %s; run this again to renew it.\n",
           files.ca, files.certificate, files.key, date_text(end, "%F %T UTC").text);
    return EXIT_SUCCESS;
}
