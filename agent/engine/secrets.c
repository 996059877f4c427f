#include "engine/secrets.h"

#include "roster/secrets.h"
#include "roster/stamp.h"

char *engine_secrets_path(const Engine *engine) {
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));

    return path_join(home, "secrets.json");
}

/* Any that are there already stay: they come from an earlier try, or were carried over for a restore. */
static int create(Engine *engine, const SecretsKind *kind, const Roster *claim, Error *err) {
    auto_json json_object *secrets = json_new_object();

    int r = kind->create(engine, claim, secrets, err);
    return r < 0 ? r
                 : secrets_write(engine->rosters, claim->generation, SECRETS_OF_VOTERS, secrets, true, err);
}

int engine_secrets_fetch(Engine *engine, const SecretsKind *kind, const Roster *roster, Error *err) {
    bool voter = str_eq(engine->config->cluster.role, "voter");
    auto_free char *path = engine_secrets_path(engine);
    auto_json json_object *secrets = NULL;

    int r = roster->phase == FORMED ? 0 : create(engine, kind, roster, err);
    if (r >= 0)
        r = secrets_require(engine->rosters, roster->generation,
                            voter ? SECRETS_OF_VOTERS : SECRETS_OF_WORKERS, &secrets, err);
    if (r >= 0)
        r = kind->check(engine, secrets, err);
    return r < 0 ? r : engine->host->ops->write_record(engine->host, path, secrets, err);
}

int engine_secrets_read(const Engine *engine, const SecretsKind *kind, json_object **ret, Error *err) {
    auto_free char *path = engine_secrets_path(engine);

    int r = secrets_read_copy(engine->host, path, ret, err);
    return r < 0 ? r : kind->check(engine, *ret, err);
}

int engine_secrets_publish(Engine *engine, const SecretsKind *kind, const char *generation, Error *err) {
    auto_json json_object *of_voters = NULL;
    auto_json json_object *of_workers = json_new_object();

    int r = engine_secrets_read(engine, kind, &of_voters, err);
    if (r >= 0)
        r = secrets_write(engine->rosters, generation, SECRETS_OF_VOTERS, of_voters, false, err);
    if (r < 0 || !kind->share)
        return r;
    kind->share(of_voters, of_workers);
    return secrets_write(engine->rosters, generation, SECRETS_OF_WORKERS, of_workers, false, err);
}
