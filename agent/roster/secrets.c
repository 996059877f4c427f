#include "roster/secrets.h"

#include "pki/trust.h"

static int fetch(RosterSource *source, const char *generation, SecretsAudience audience, json_object **ret,
                 char **ret_version, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = source->ops->read_secrets(source, generation, audience, &secrets, ret_version, err);
    if (r != STORE_FOUND)
        return r;
    r = json_check_format(secrets, SECRETS_FORMAT, "the object", err);
    if (r < 0)
        return error_wrap(err, r, "%s/secrets/%s/%s.json", source->name, audience_name(audience), generation);
    *ret = TAKE(secrets);
    return STORE_FOUND;
}

int secrets_read(RosterSource *source, const char *generation, SecretsAudience audience, json_object **ret,
                 Error *err) {
    auto_free char *version = NULL;

    return fetch(source, generation, audience, ret, &version, err);
}

int secrets_require(RosterSource *source, const char *generation, SecretsAudience audience, json_object **ret,
                    Error *err) {
    int r = secrets_read(source, generation, audience, ret, err);
    if (r == STORE_ABSENT)
        return error_set(err, -ENOENT, "the cluster's secrets are missing from %s/secrets/%s", source->name,
                         audience_name(audience));
    return r;
}

int secrets_read_copy(Host *host, const char *path, json_object **ret, Error *err) {
    int r = host->ops->read_record(host, path, ret, err);

    if (r == -ENOENT)
        return error_permanent(err, r, "%s is missing; copy it from another member", path);
    return r < 0 ? r : json_check_format(*ret, SECRETS_FORMAT, path, err);
}

bool secrets_are_newer(json_object *these, json_object *those) {
    if (trust_version(these) != trust_version(those))
        return trust_version(these) > trust_version(those);
    return json_get_u64(these, "revision") > json_get_u64(those, "revision");
}

static int conflict(const RosterSource *source, Error *err) {
    return error_set(err, -EAGAIN, "the secrets in %s changed while they were being written", source->name);
}

static int put(RosterSource *source, const char *generation, SecretsAudience audience, json_object *secrets,
               const char *version, Error *err) {
    int r = source->ops->put_secrets(source, generation, audience, json_pretty(secrets), version, err);

    return r == STORE_CONFLICT ? conflict(source, err) : MIN(r, 0);
}

int secrets_change(RosterSource *source, const char *generation, json_object *before, json_object *after,
                   Error *err) {
    auto_json json_object *stored = NULL;
    auto_free char *version = NULL;

    int r = fetch(source, generation, SECRETS_OF_VOTERS, &stored, &version, err);
    if (r < 0)
        return r;
    if (!json_object_equal(stored, before))
        return conflict(source, err);
    json_set_u64(after, "revision", json_get_u64(before, "revision") + 1);
    return put(source, generation, SECRETS_OF_VOTERS, after, version, err);
}

int secrets_write(RosterSource *source, const char *generation, SecretsAudience audience,
                  json_object *secrets, bool keep_existing, Error *err) {
    auto_json json_object *stored = NULL;
    auto_free char *version = NULL;

    json_set_u64(secrets, "format", SECRETS_FORMAT);
    int r = fetch(source, generation, audience, &stored, &version, err);
    if (r < 0 && (r != -EBADMSG || keep_existing || !version))
        return r;
    if (r == STORE_FOUND &&
        (keep_existing || json_object_equal(stored, secrets) || secrets_are_newer(stored, secrets)))
        return 0;
    return put(source, generation, audience, secrets, version, err);
}

int secrets_carry_over(RosterSource *source, const char *from, const char *to, Error *err) {
    auto_json json_object *secrets = NULL;

    int r = secrets_read(source, from, SECRETS_OF_VOTERS, &secrets, err);
    return r == STORE_FOUND ? secrets_write(source, to, SECRETS_OF_VOTERS, secrets, true, err) : r;
}
