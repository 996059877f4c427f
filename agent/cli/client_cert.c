#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "config/value.h"
#include "engine/authority.h"
#include "engine/launch.h"
#include "engine/registry.h"
#include "io/http.h"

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

static void add_url(StrList *urls, const Endpoint *endpoint) {
    auto_free char *authority = host_and_port(endpoint->address, endpoint->client_port);
    auto_free char *url = str_printf("https://%s", authority);

    if (!strlist_has(urls, url))
        strlist_add(urls, url);
}

/* This node comes first, for a client that takes only one address. */
static void print_variables(const ClusterSession *session, const char *directory, const char *holder) {
    auto_roster Roster *recalled = session->roster ? NULL : session_recall_roster(session->engine);
    const Roster *roster = session->roster ?: recalled;
    const EngineOps *ops = session->engine ? session->engine->ops : engine_find(session->roster->type);
    auto_free char *absolute = realpath(directory, NULL);
    auto_certificate_files CertificateFiles files = certificate_files_in(absolute ?: directory, holder);
    auto_strlist StrList urls = { 0 };
    auto_strlist StrList settings = { 0 };

    if (session->engine)
        add_url(&urls, &session->engine->self);
    for (size_t i = 0; roster && i < roster->voters.count; i++)
        if (roster->voters.items[i].state == VOTER_MEMBER)
            add_url(&urls, &roster->voters.items[i].endpoint);
    if (!ops || !ops->secrets->client_settings || urls.count == 0)
        return;

    ops->secrets->client_settings(&urls, files.ca, files.certificate, files.key, &settings);
    auto_free char *lines = launch_quote_settings(&settings, "export ");
    printf("\nThe command-line client of %s uses it with:\n%s", ops->type, lines);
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
    print_variables(&session, options->out, order.holder);
    return EXIT_SUCCESS;
}
