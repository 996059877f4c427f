#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "engine/kubernetes/config.h"
#include "engine/kubernetes/keys.h"
#include "io/http.h"
#include "io/json_path.h"

/* Nothing can revoke it, so it should not outlast the job in hand. */
#define USUAL_LIFETIME (8 * HOUR)

/* The group that kubeadm binds to the role cluster-admin. */
#define ADMINISTRATORS "kubeadm:cluster-admins"

/* Endpoint= as configured here, or as the founder had it; else a control plane's own address. */
static char *choose_server(const ClusterSession *session, json_object *secrets) {
    const char *name = session->engine ? kubernetes_config(session->context.config)->endpoint
                                       : json_get_text_at(secrets, "kubernetes endpoint");
    const char *address = session->engine ? session->engine->self.address : NULL;
    Endpoint endpoint;

    if (kubernetes_parse_endpoint(name, &endpoint))
        return host_and_port(endpoint.address, endpoint.peer_port);
    if (session->roster)
        FOR_EACH (voter, &session->roster->voters)
            if (!address && voter->state == VOTER_MEMBER)
                address = voter->endpoint.address;
    return host_and_port(address ?: "127.0.0.1", KUBERNETES_PORT);
}

int kubeconfig_verb(const Options *options) {
    CertificateOrder order = { "kubernetes-admin", .lifetime = USUAL_LIFETIME, .group = ADMINISTRATORS };
    auto_session ClusterSession session = { 0 };
    auto_json json_object *secrets = NULL;
    auto_key_pair KeyPair user = { 0 };
    Error err = { 0 };

    if (options_read_lifetime(options, &order.lifetime, &err) < 0)
        return print_failure(&err, EX_USAGE);
    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;
    if (session_read_secrets(&session, &secrets, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    const KeyPair authority = kubernetes_authority(secrets, "ca");
    if (!authority.key)
        return print_refusal(EXIT_FAILURE,
                             "this is no Kubernetes control plane; run this on one, or with --store "
                             "and the store of a Kubernetes cluster");
    if (certificate_issue(&authority, &order, time(NULL), &user, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);

    auto_free char *server = choose_server(&session, secrets);
    auto_json json_object *kubeconfig =
        kubernetes_kubeconfig(session.roster ? session.roster->name : session.context.config->cluster.name,
                              server, authority.certificate, &user, NULL);
    (void) puts(json_pretty(kubeconfig));
    return EXIT_SUCCESS;
}
