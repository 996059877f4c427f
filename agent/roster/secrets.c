#include "roster/secrets.h"

#include "roster/document.h"

static char *secrets_key(const char *generation, SecretsAudience audience) {
    return str_printf("secrets/%s/%s.json", audience == SECRETS_OF_VOTERS ? "voters" : "workers", generation);
}

static int fetch(Store *store, const char *key, json_object **ret, char **ret_version, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = document_read(store, key, &secrets, ret_version, err);
    if (r != STORE_FOUND)
        return r;
    r = json_check_format(secrets, SECRETS_FORMAT, "the object", err);
    if (r < 0)
        return error_wrap(err, r, "%s/%s", store->url, key);
    *ret = TAKE(secrets);
    return STORE_FOUND;
}

int secrets_read(Store *store, const char *generation, SecretsAudience audience, json_object **ret,
                 Error *err) {
    auto_free char *key = secrets_key(generation, audience);
    auto_free char *version = NULL;

    return fetch(store, key, ret, &version, err);
}

int secrets_require(Store *store, const char *generation, SecretsAudience audience, json_object **ret,
                    Error *err) {
    auto_free char *key = secrets_key(generation, audience);

    int r = secrets_read(store, generation, audience, ret, err);
    if (r == STORE_ABSENT)
        return error_set(err, -ENOENT, "the cluster's secrets are missing from %s/%s", store->url, key);
    return r;
}

int secrets_read_copy(Host *host, const char *path, json_object **ret, Error *err) {
    int r = host->ops->read_record(host, path, ret, err);

    if (r == -ENOENT)
        return error_permanent(err, r, "%s is missing; copy it from another member", path);
    return r < 0 ? r : json_check_format(*ret, SECRETS_FORMAT, path, err);
}

int secrets_write(Store *store, const char *generation, SecretsAudience audience, json_object *secrets,
                  bool keep_existing, Error *err) {
    auto_free char *key = secrets_key(generation, audience);
    auto_json json_object *stored = NULL;
    auto_free char *version = NULL;

    json_set_u64(secrets, "format", SECRETS_FORMAT);
    int r = fetch(store, key, &stored, &version, err);
    if (r < 0 && (r != -EBADMSG || keep_existing || !version))
        return r;
    if (r == STORE_FOUND && (keep_existing || json_object_equal(stored, secrets)))
        return 0;

    const char *text = json_pretty(secrets);
    r = store->ops->put(store, key, text, strlen(text), version, err);
    if (r == STORE_CONFLICT)
        return error_set(err, -EAGAIN, "%s/%s changed while it was being written", store->url, key);
    return r < 0 ? r : 0;
}

int secrets_carry_over(Store *store, const char *from, const char *to, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = secrets_read(store, from, SECRETS_OF_VOTERS, &secrets, err);
    return r == STORE_FOUND ? secrets_write(store, to, SECRETS_OF_VOTERS, secrets, true, err) : r;
}
