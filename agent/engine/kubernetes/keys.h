/* The keys of Kubernetes, which lie among the cluster's secrets beside etcd's, and what is derived from them.
 */
#pragma once

#include "engine/ops.h"

extern const SecretsKind kubernetes_secrets_kind;

/* A bootstrap token is the workers' for one period, and works until the end of the next. */
enum {
    TOKEN_PERIOD = 12 * 60 * 60
};

typedef struct Token {
    char id[7], secret[17];
    time_t expires;
} Token;

/* Every voter comes to the same token, so none has to be agreed on or stored. */
Token kubernetes_token(json_object *of_voters, time_t when);

/* The CA of the API servers, or "front_proxy_ca". Lent. */
KeyPair kubernetes_authority(json_object *of_voters, const char *name);

/* It holds `user`, or `token` if that is NULL. */
json_object *kubernetes_kubeconfig(const char *cluster, const char *endpoint, const char *trusted,
                                   const KeyPair *user, const char *token);
