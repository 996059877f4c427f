/* A cluster's own certificate authority, and the certificates that it issues: ECDSA P-256, as PEM text. */
#pragma once

#include "base/error.h"
#include "base/strings.h"

typedef struct KeyPair {
    char *certificate, *key;
} KeyPair;

void key_pair_clear(KeyPair *pair);
#define auto_key_pair CLEANUP(key_pair_clear)

/* Valid for 100 years, from well before now, so that no member's clock matters. */
int authority_create(const char *cluster_name, KeyPair *ret, Error *err);

/* A server and client certificate for these IP addresses and host names, valid as long as the authority.
 * It has no common name, which etcd's gateway would refuse once user authentication is on. */
int certificate_issue(const KeyPair *authority, const char *holder, const StrList *names, KeyPair *ret,
                      Error *err);

/* Whether the pair belongs together, comes from this authority, and covers every name. */
bool certificate_fits(const KeyPair *authority, const KeyPair *pair, const StrList *names);
