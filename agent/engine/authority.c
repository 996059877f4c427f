#include "engine/authority.h"

#include "engine/secrets.h"
#include "roster/stamp.h"

enum {
    SERVER_NAMES_MAX = 32
};

int engine_check_server_names(const Section *source, const StrList *names, Error *err) {
    if (names->count > SERVER_NAMES_MAX)
        return section_error(source, "ServerNames", err, "ServerNames= takes at most %d names",
                             SERVER_NAMES_MAX);
    FOR_EACH (name, names)
        if (!certificate_name_is_valid(*name))
            return section_error(source, "ServerNames", err,
                                 "ServerNames=%.80s: expected an IP address, or a host name of at most 253 "
                                 "characters, with no port or scheme",
                                 *name);
    return 0;
}

CertificateFiles engine_certificate_files(const Engine *engine) {
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));

    return certificate_files_in(home, "member");
}

int engine_authority(const Engine *engine, json_object *secrets, bool for_client, KeyPair *ret, Error *err) {
    const SecretsOps *ops = engine ? engine->ops->secrets : NULL;
    auto_key_pair KeyPair operators = { 0 };

    if (!trust_exists(secrets))
        return error_permanent(
            err, -ENOKEY, "muster keeps no CA for this cluster: it has TLS=off, or its engine has its own");
    if (trust_is_operators(secrets)) {
        int r = ops && ops->read_operators_authority
                    ? ops->read_operators_authority(engine->config, &operators, err)
                    : 0;
        if (r <= 0)
            return r
                       ?: error_permanent(
                              err, -ENOKEY,
                              "this cluster uses the operator's CA, whose key muster does not keep; run "
                              "this without --store where CAKeyFile= is set, or have that CA issue the "
                              "certificate");
    }
    return trust_authority(secrets, &operators, for_client, ret, err);
}

/* What a voter would issue from now, and its files. */
typedef struct Position {
    KeyPair authority;
    char *trusted, *certificate;
} Position;

static void position_clear(Position *position) {
    key_pair_clear(&position->authority);
    free(position->trusted);
    free(position->certificate);
}
#define auto_position CLEANUP(position_clear)

static int read_position(const Engine *engine, json_object *secrets, Position *ret, Error *err) {
    auto_certificate_files CertificateFiles files = engine_certificate_files(engine);

    int r = engine_authority(engine, secrets, false, &ret->authority, err);
    return r < 0 ? r : certificate_files_read(&files, &ret->trusted, &ret->certificate, err);
}

static TrustFit fit_of(const Position *position, json_object *secrets) {
    return trust_fit(secrets, &position->authority, position->trusted, position->certificate, time(NULL));
}

static int keep_trust_in_use(const Engine *engine, Position *position, Error *err) {
    if (position->trusted)
        str_replace(&position->authority.certificate, position->trusted);

    int r = authority_check(&position->authority, time(NULL), err);
    return r < 0
               ? error_wrap(err, r, "the CA has changed since %s started, and is not used until it restarts",
                            engine->ops->type)
               : 0;
}

int engine_authority_in_use(const Engine *engine, json_object *secrets, KeyPair *ret, Error *err) {
    auto_position Position position = { 0 };

    int r = read_position(engine, secrets, &position, err);
    if (r >= 0)
        r = keep_trust_in_use(engine, &position, err);
    *ret = (KeyPair){ TAKE(position.authority.certificate), TAKE(position.authority.key) };
    return r;
}

int engine_trust_fit(const Engine *engine, json_object *secrets, TrustFit *ret, Error *err) {
    auto_position Position position = { 0 };

    if (!str_eq(engine->config->cluster.role, "voter")) {
        *ret = engine->ops->secrets->kind->started_with(engine) == trust_version(secrets) ? FILES_CURRENT
                                                                                          : FILES_BEHIND;
        return 0;
    }

    /* Outside a rotation no CA key is needed to tell, and a member with TLS=provided has none. */
    auto_certificate_files CertificateFiles files = engine_certificate_files(engine);
    int r = trust_stage(secrets) == TRUST_SETTLED
                ? certificate_files_read(&files, &position.trusted, &position.certificate, err)
                : read_position(engine, secrets, &position, err);
    *ret = r < 0 ? FILES_CURRENT : fit_of(&position, secrets);

    /* Nor does a restart help while there is nothing to issue from. */
    return *ret == FILES_CURRENT ? r : engine_authority(engine, secrets, false, &position.authority, err);
}

const char *engine_trust_needs_restart(Engine *engine, UNUSED const Roster *roster) {
    auto_json json_object *secrets = NULL;
    TrustFit fit = FILES_CURRENT;
    Error err;

    engine->trust_is_behind = engine->trust_is_behind &&
                              engine_secrets_read(engine, engine->ops->secrets->kind, &secrets, &err) >= 0 &&
                              engine_trust_fit(engine, secrets, &fit, &err) >= 0 && fit != FILES_CURRENT;
    return engine->trust_is_behind ? "the CA is being rotated" : NULL;
}

int engine_keep_certificate(const Engine *engine, json_object *secrets, const CertificateOrder *order,
                            bool running, Error *err) {
    auto_certificate_files CertificateFiles files = engine_certificate_files(engine);
    auto_position Position position = { 0 };

    int r = read_position(engine, secrets, &position, err);
    if (r < 0)
        return r;

    /* The new CA must never certify the old key, which may be the one that was stolen. */
    if (running && position.certificate && fit_of(&position, secrets) != FILES_CURRENT &&
        !authority_has_signed(&position.authority, position.certificate))
        return 0;
    r = running && (trust_is_operators(secrets) || trust_version(secrets))
            ? keep_trust_in_use(engine, &position, err)
            : 0;
    return r < 0 ? r : certificate_keep_fresh(&position.authority, order, &files, running, err);
}
