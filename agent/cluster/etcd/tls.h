/* The cluster's CA and this member's certificate. Both are kept beside the data, so that a member starts,
 * and a volume moves to another address, without the store. */
#pragma once

#include "cluster/etcd/state.h"

/* Copies the generation's secrets from the store; a founder makes them first. */
int etcd_fetch_secrets(Etcd *etcd, const Roster *roster, Error *err);

int etcd_publish_secrets(Engine *engine, const char *generation, Error *err);

/* Leaves a certificate that fits this node's address, keeping the one that is there if it does. */
int etcd_ensure_certificate(Etcd *etcd, Error *err);
