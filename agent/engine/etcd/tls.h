/* The cluster's CA and this member's certificate. What muster makes is kept beside the data, so that a member
 * starts and renews, and a volume moves to another address, without the store. */
#pragma once

#include "engine/etcd/state.h"
#include "engine/launch.h"

extern const SecretsKind etcd_secrets_kind;

/* Offline. */
int etcd_check_tls_config(const EtcdConfig *config, Error *err);

/* Sets `client_files` and `peer_files`. Does no I/O. */
void etcd_name_tls_files(Etcd *etcd, const char *home);

int etcd_read_operators_authority(const Config *config, KeyPair *ret, Error *err);

/* Whether the operator's files, if any are configured, will do for a node that is no member yet. */
int etcd_check_tls_files(const Etcd *etcd, Error *err);

/* Copies the generation's secrets from the store; a founder makes them first. */
int etcd_fetch_secrets(Etcd *etcd, const Roster *roster, Error *err);

int etcd_provide_secrets(Engine *engine, Error *err);
int etcd_publish_secrets(Engine *engine, const char *generation, Error *err);

/* Leaves a certificate that fits this node's address, keeping the one that is there if it does. */
int etcd_ensure_certificate(Etcd *etcd, Error *err);

/* The same while etcd is stopped, when it can also take up a rotation. */
int etcd_prepare_tls_for_start(Etcd *etcd, Error *err);

/* Leaves a client certificate for etcd's user root beside the member's own. */
int etcd_ensure_root_certificate(Etcd *etcd, CertificateFiles *ret, Error *err);

int etcd_renew(Engine *engine, Expiry *ret, Error *err);

/* Adds the flags for TLS, and gives etcd's user the key if that is muster's. */
void etcd_add_tls(const Etcd *etcd, Launch *launch);
