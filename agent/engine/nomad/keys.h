/* The cluster's secrets, and this node's certificate. A copy of its role's secrets lies beside the data.
 *
 * A server has the CA key, and issues its own certificate. A client must not be able to pass for a server, so
 * it gets no CA key: the clients share one certificate, which the leader renews. */
#pragma once

#include "engine/nomad/state.h"

/* In a client's `meta`: the trust_version() that it was started with. */
#define NOMAD_TRUST_META "muster_trust"

extern const SecretsKind nomad_secrets_kind;

int nomad_read_operators_authority(const Config *config, KeyPair *ret, Error *err);

/* Whether the operator's CA, if one is configured, will do for a server that is no member yet. */
int nomad_check_tls_files(const Nomad *nomad, Error *err);

/* The host name by which Nomad knows a certificate for that of a "server" or a "client". */
char *nomad_certified_name(const Nomad *nomad, const char *role);

/* Copies the generation's secrets from the store; a founder makes them first. */
int nomad_fetch_secrets(Nomad *nomad, const Roster *roster, Error *err);

/* For the first server that is adopted. The first call makes secrets with the cluster's gossip key, and this
 * node's certificate. The second adds nomad_token(), if the cluster has ACLs, and keeps them. */
int nomad_begin_adopted_secrets(Nomad *nomad, const char *cluster_id, json_object **ret, Error *err);
int nomad_keep_adopted_secrets(Nomad *nomad, json_object *secrets, bool acl, Error *err);

int nomad_publish_secrets(Engine *engine, const char *generation, Error *err);

/* Lent: the management token on a server, its own secret on a client. NULL in a cluster without ACLs. */
const char *nomad_token(Nomad *nomad);

/* Whether the cluster has ACLs, its trust_version(), and on a server the gossip key. */
int nomad_read_security(const Nomad *nomad, bool *ret_acl, uint64_t *ret_trust, char **ret_gossip_key,
                        Error *err);

/* Leaves a certificate that fits this node, keeping the one that is there if it does. A rotation is
 * taken up only while Nomad is not running. */
int nomad_ensure_certificate(Nomad *nomad, bool running, Error *err);
