#include "engine/kubernetes/keys.h"

#include <inttypes.h>

#include "base/encoding.h"
#include "base/random.h"
#include "engine/etcd/tls.h"
#include "engine/kubernetes/state.h"
#include "engine/secrets.h"

#define TOKEN_CHARACTERS DIGITS LOWER_CASE

static const char *const key_pairs[] = { "ca", "front_proxy_ca", "service_accounts" };

KeyPair kubernetes_authority(json_object *of_voters, const char *name) {
    json_object *pair = json_get_object(json_get_object(of_voters, "kubernetes"), name);

    return (KeyPair){ (char *) json_get_string(pair, "certificate"), (char *) json_get_string(pair, "key") };
}

Token kubernetes_token(json_object *of_voters, time_t when) {
    int64_t period = when / TOKEN_PERIOD;
    auto_free char *input =
        str_printf("%s %" PRId64, json_get_text_at(of_voters, "kubernetes token_seed"), period);
    auto_free char *digest = sha256_hex(input, strlen(input));
    Token token = { .expires = (period + 2) * TOKEN_PERIOD };
    char letters[sizeof(token.id) + sizeof(token.secret) - 2];

    for (size_t i = 0; i < sizeof(letters); i++)
        letters[i] = TOKEN_CHARACTERS[strtoul((char[]){ digest[2 * i], digest[2 * i + 1], 0 }, NULL, 16) %
                                      strlen(TOKEN_CHARACTERS)];
    memcpy(token.id, letters, sizeof(token.id) - 1);
    memcpy(token.secret, letters + sizeof(token.id) - 1, sizeof(token.secret) - 1);
    return token;
}

static int create(Engine *engine, const Roster *claim, json_object *secrets, Error *err) {
    json_object *own = json_set(secrets, "kubernetes", json_new_object());
    auto_free char *seed = random_token();

    json_set_string(own, "token_seed", seed);
    json_set_string(own, "endpoint", as_kubernetes(engine)->config->endpoint);
    for (size_t i = 0; i < ELEMENTS(key_pairs); i++) {
        auto_key_pair KeyPair pair = { 0 };
        json_object *stored = json_set(own, key_pairs[i], json_new_object());

        int r = authority_create(claim->name, &pair, err);
        if (r < 0)
            return r;
        json_set_string(stored, "certificate", pair.certificate);
        json_set_string(stored, "key", pair.key);
    }
    return etcd_secrets_kind.create(engine, claim, secrets, err);
}

/* kubeadm would make whatever is missing, and so split the cluster. */
static int check(const Engine *engine, json_object *secrets, Error *err) {
    bool is_voter = str_eq(engine->config->cluster.role, "voter");
    bool is_whole = is_voter ? json_get_text_at(secrets, "kubernetes token_seed") != NULL
                             : json_get_string(secrets, "kubernetes_ca") &&
                                   str_only(json_get_string(secrets, "token") ?: "", TOKEN_CHARACTERS ".");

    for (size_t i = 0; is_voter && i < ELEMENTS(key_pairs); i++) {
        KeyPair pair = kubernetes_authority(secrets, key_pairs[i]);
        is_whole &= pair.certificate && pair.key;
    }
    if (!is_whole)
        return error_permanent(err, -EBADMSG,
                               "the cluster's secrets lack the keys of Kubernetes; delete them from the "
                               "store, and a running control plane writes them again");
    return is_voter ? etcd_secrets_kind.check(engine, secrets, err) : 0;
}

static void share(json_object *of_voters, json_object *of_workers) {
    Token token = kubernetes_token(of_voters, time(NULL));
    auto_free char *text = str_printf("%s.%s", token.id, token.secret);

    json_set_string(of_workers, "kubernetes_ca", kubernetes_authority(of_voters, "ca").certificate);
    json_set_string(of_workers, "token", text);
}

const SecretsKind kubernetes_secrets_kind = { .create = create, .check = check, .share = share };

static json_object *add_named(json_object *config, const char *list, const char *kind, const char *name) {
    json_object *entry = json_append(json_set(config, list, json_new_array()), json_new_object());

    json_set_string(entry, "name", name);
    return json_set(entry, kind, json_new_object());
}

static void set_encoded(json_object *object, const char *key, const char *text) {
    auto_free char *encoded = base64_encode(text, strlen(text));

    json_set_string(object, key, encoded);
}

json_object *kubernetes_kubeconfig(const char *cluster, const char *endpoint, const char *trusted,
                                   const KeyPair *user, const char *token) {
    auto_free char *url = str_printf("https://%s", endpoint);
    auto_free char *user_name = str_printf("%s-admin", cluster);
    json_object *config = json_new_object();

    json_set_string(config, "apiVersion", "v1");
    json_set_string(config, "kind", "Config");
    json_object *server = add_named(config, "clusters", "cluster", cluster);
    json_set_string(server, "server", url);
    set_encoded(server, "certificate-authority-data", trusted);
    json_object *context = add_named(config, "contexts", "context", cluster);
    json_set_string(context, "cluster", cluster);
    json_set_string(config, "current-context", cluster);
    json_set_string(context, "user", user_name);
    json_object *credentials = add_named(config, "users", "user", user_name);
    if (user) {
        set_encoded(credentials, "client-certificate-data", user->certificate);
        set_encoded(credentials, "client-key-data", user->key);
    } else
        json_set_string(credentials, "token", token);
    return config;
}
