#include "cluster/storeless/storeless.h"

#include "base/memory.h"
#include "cluster/storeless/bundle.h"
#include "cluster/storeless/derive.h"
#include "node/address.h"
#include "roster/stamp.h"
#include "store/store.h"

#define IMPORTED_KEY "imported.json"

typedef struct Storeless {
    Store base;
    Store *local;
    Engine *const *engine;
    bool looking_only;
    bool provided; /* the configuration holds this node's secrets, and it has been readied with them */
    Usec rival_since;
} Storeless;

/* Generations are each node's own here, so secrets are kept without one. */
static const struct {
    const char *prefix, *key;
} shelves[] = {
    [SECRETS_OF_VOTERS] = { "secrets/voters/", "secrets/voters.json" },
    [SECRETS_OF_WORKERS] = { "secrets/workers/", "secrets/workers.json" },
};

int storeless_check_config(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;

    if (cluster->founder && !cluster_is_storeless(config))
        return section_error(cluster->source, "Founder", err,
                             "Founder= goes with Store=none; with a store, the roster decides who founds");
    if (cluster->founder && !address_is_literal(cluster->founder))
        return section_error(cluster->source, "Founder", err,
                             "Founder=%.80s: expected the IP address of one voter, without a port",
                             cluster->founder);
    if (cluster->founder && !str_eq(cluster->found, "auto"))
        return section_error(cluster->source, "Founder", err,
                             "Founder= has no effect with Found=never; keep one");
    if (cluster_is_storeless(config) && cluster->peers.count == 0)
        return section_error(
            cluster->source, "Store", err,
            "Store=none needs Peers= with every voter's address; for a lone node, leave Store= out");
    return 0;
}

static const char *directory_of(const Storeless *storeless) {
    return str_after(storeless->local->url, "file://");
}

static int get_local(Storeless *storeless, const char *key, Buffer *body, char **ret_version, Error *err) {
    int r = path_exists(directory_of(storeless), err);

    return r <= 0 ? r : storeless->local->ops->get(storeless->local, key, body, ret_version, err);
}

static int put_local(Storeless *storeless, const char *key, const char *body, size_t size,
                     const char *version, Error *err) {
    int r = directory_make(directory_of(storeless), 0700, err);

    return r < 0 ? r : storeless->local->ops->put(storeless->local, key, body, size, version, err);
}

/* What was imported is the later word. Leaves *ret alone if there is neither. */
static int read_bundle(Storeless *storeless, json_object **ret, Error *err) {
    const ClusterConfig *config = &(*storeless->engine)->config->cluster;
    auto_buffer Buffer text = { 0 };

    int r = get_local(storeless, IMPORTED_KEY, &text, NULL, err);
    if (r != STORE_FOUND)
        return r < 0 ? r : bundle_read_credential(config, ret, err);
    r = bundle_parse(&text, config, ret, err);
    return r < 0 ? error_wrap(err, r, "%s/" IMPORTED_KEY, directory_of(storeless)) : 0;
}

static int get_secrets(Storeless *storeless, SecretsAudience audience, Buffer *body, char **ret_version,
                       Error *err) {
    auto_json json_object *bundle = NULL;

    int r = get_local(storeless, shelves[audience].key, body, ret_version, err);
    if (r == STORE_ABSENT)
        r = read_bundle(storeless, &bundle, err);
    if (!bundle_part(bundle, audience))
        return r;

    /* Without a version, so that a write on top of it creates the local object. */
    buffer_clear(body);
    buffer_add_text(body, json_text(bundle_part(bundle, audience)));
    return STORE_FOUND;
}

static int read_saved_roster(Storeless *storeless, Roster **ret, Error *err) {
    int r = path_exists(directory_of(storeless), err);

    return r <= 0 ? r : roster_read(storeless->local, ret, err);
}

/* A copy's stamp says nothing of this node's cluster, and neither does an unfinished founding. */
static int recall_from_disk(Engine *engine, Recollection *memory, Error *err) {
    const char *directory = engine->ops->service->data_directory(engine->config);
    DiskIdentity volume;
    Stamp stamp;

    int r = engine->host->ops->volume_of(engine->host, directory, &volume, err);
    if (r >= 0)
        r = stamp_read(engine->host, directory, &stamp, err);
    if (r >= 0)
        r = engine->ops->service->read_data(engine, &memory->data, err);
    if (r < 0)
        return r;

    if (!stamp.present)
        STR_COPY(memory->cluster_id, memory->data.cluster_id);
    else if (stamp_origin(&stamp, engine->node_id, &volume) != STAMPED_ELSEWHERE)
        STR_COPY(memory->cluster_id, stamp.cluster_id);
    return 0;
}

/* Where no peer can be read, this is the one that gets joined. So without data, what the operator
 * has supplied outranks a stamp that was left behind. */
static int recall(Storeless *storeless, Recollection *memory, Error *err) {
    auto_json json_object *bundle = NULL;

    int r = recall_from_disk(*storeless->engine, memory, err);
    if (r >= 0)
        r = read_saved_roster(storeless, &memory->roster, err);
    if (r < 0)
        return r;

    const Roster *saved = memory->roster;
    if (memory->data.present && memory->cluster_id[0] &&
        !(saved && saved->formed && roster_supersedes(saved, memory->cluster_id)))
        return 0;
    if (saved && saved->formed)
        STR_COPY(memory->cluster_id, saved->cluster_id);
    else if ((r = read_bundle(storeless, &bundle, err)) >= 0 && bundle)
        STR_COPY(memory->cluster_id, bundle_cluster_id(bundle));
    return r;
}

int storeless_recall(Store *store, Roster **ret, Error *err) {
    Storeless *storeless = (Storeless *) store;
    auto_recollection Recollection memory = { 0 };

    int r = recall(storeless, &memory, err);
    if (r < 0)
        return r;
    if (memory.cluster_id[0] && !recollection_is_claim(&memory))
        recollection_turn_to(*storeless->engine, &memory, memory.cluster_id);
    *ret = TAKE(memory.roster);
    return 0;
}

/* 1 if this node has what it takes to ask its peers and to join them. */
static int gather_secrets(Storeless *storeless, Error *err) {
    Engine *engine = *storeless->engine;
    auto_buffer Buffer ignored = { 0 };
    int r = 0;

    if (engine->ops->secrets->provide && !storeless->provided && !storeless->looking_only) {
        r = engine->ops->secrets->provide(engine, err);
        if (r > 0)
            storeless->provided = (r = engine->ops->secrets->publish(engine, "any", err)) >= 0;
    }
    for (size_t i = 0; r == 0 && i < ELEMENTS(shelves); i++)
        r = get_secrets(storeless, (SecretsAudience) i, &ignored, NULL, err);
    return r;
}

static char *text_of_same_revision(const Roster *roster) {
    return roster_format(roster, roster->revision);
}

static int get_roster(Storeless *storeless, Buffer *body, char **ret_version, Error *err) {
    auto_recollection Recollection memory = { .rival_since = storeless->rival_since };

    int r = recall(storeless, &memory, err);
    if (r >= 0 && !(memory.data.present && str_eq(memory.data.cluster_id, memory.cluster_id)))
        memory.lacks_secrets = (r = gather_secrets(storeless, err)) == 0;
    if (r < 0)
        return r;

    auto_free char *before = memory.roster ? text_of_same_revision(memory.roster) : NULL;
    r = derive_roster(*storeless->engine, &memory, err);
    storeless->rival_since = memory.rival_since;
    if (r < 0 || !memory.roster)
        return r < 0 ? r : STORE_ABSENT;

    auto_free char *text = text_of_same_revision(memory.roster);
    if (r == DERIVED_CONFIRMED && !storeless->looking_only && !str_eq(text, before)) {
        r = put_local(storeless, ROSTER_KEY, text, strlen(text), memory.roster->version, err);
        return r < 0 ? r : get_local(storeless, ROSTER_KEY, body, ret_version, err);
    }
    buffer_clear(body);
    buffer_add_text(body, text);
    if (ret_version)
        *ret_version = TAKE(memory.roster->version);
    return STORE_FOUND;
}

/* With no arbiter, the peers are what a founder's commit is conditional on. */
static int check_commit(Storeless *storeless, const char *body, size_t size, Error *err) {
    auto_roster Roster *saved = NULL;
    auto_roster Roster *next = NULL;

    int r = read_saved_roster(storeless, &saved, err);
    if (r >= 0)
        r = roster_parse(body, size, &next, err);
    if (r < 0 || !saved || saved->formed || !next->formed || !str_eq(saved->generation, next->generation))
        return r;
    return derive_check_sole_cluster(*storeless->engine, next->cluster_id, err);
}

static int get(Store *store, const char *key, Buffer *body, char **ret_version, Error *err) {
    Storeless *storeless = (Storeless *) store;

    for (size_t i = 0; i < ELEMENTS(shelves); i++)
        if (str_after(key, shelves[i].prefix))
            return get_secrets(storeless, (SecretsAudience) i, body, ret_version, err);
    return str_eq(key, ROSTER_KEY) ? get_roster(storeless, body, ret_version, err)
                                   : get_local(storeless, key, body, ret_version, err);
}

static int put(Store *store, const char *key, const char *body, size_t size, const char *version,
               Error *err) {
    Storeless *storeless = (Storeless *) store;

    for (size_t i = 0; i < ELEMENTS(shelves); i++)
        if (str_after(key, shelves[i].prefix))
            key = shelves[i].key;

    int r = str_eq(key, ROSTER_KEY) ? check_commit(storeless, body, size, err) : 0;
    return r < 0 ? r : put_local(storeless, key, body, size, version, err);
}

int storeless_import(Store *store, json_object *bundle, Error *err) {
    Storeless *storeless = (Storeless *) store;
    auto_free char *path = path_join(directory_of(storeless), IMPORTED_KEY);
    auto_roster Roster *saved = NULL;
    Engine *engine = *storeless->engine;
    EngineData data = { 0 };

    int r = engine->ops->service->read_data(engine, &data, err);
    if (r >= 0)
        r = directory_make(directory_of(storeless), 0700, err);
    if (r >= 0)
        r = json_write_file(path, bundle, 0600, WRITE_DURABLE, err);

    /* A voter's own may be newer than the export, and the only copy: a Swarm's unlock key is. */
    bool is_of_it = data.present && str_eq(data.cluster_id, bundle_cluster_id(bundle));
    for (size_t i = 0; r >= 0 && i < ELEMENTS(shelves); i++)
        if (i != SECRETS_OF_VOTERS || !is_of_it)
            r = store_remove(storeless->local, shelves[i].key, err);
    if (r >= 0 && (r = read_saved_roster(storeless, &saved, err)) == STORE_FOUND && saved->formed &&
        !str_eq(saved->cluster_id, bundle_cluster_id(bundle)))
        return store_remove(storeless->local, ROSTER_KEY, err);
    return r;
}

static void close_store(Store *store) {
    store_close(((Storeless *) store)->local);
    free(store);
}

/* Large objects need a store that outlives this node. */
static int refuse_large(Error *err) {
    return error_permanent(err, -EOPNOTSUPP, "Store=none keeps no files; name a store for them");
}

static int upload(UNUSED Store *store, UNUSED const char *key, UNUSED FileRange content, Error *err) {
    return refuse_large(err);
}

static int download(UNUSED Store *store, UNUSED const char *key, UNUSED Sink sink, UNUSED void *context,
                    Error *err) {
    return refuse_large(err);
}

static int list(UNUSED Store *store, UNUSED const char *directory, UNUSED StrList *names, Error *err) {
    return refuse_large(err);
}

static int remove_object(UNUSED Store *store, UNUSED const char *key, Error *err) {
    return refuse_large(err);
}

static const StoreOps storeless_ops = {
    .scheme = "none",
    .close = close_store,
    .get = get,
    .put = put,
    .upload = upload,
    .download = download,
    .list = list,
    .remove = remove_object,
};

Store *storeless_open(Store *local, Engine *const *engine, bool looking_only) {
    Storeless *storeless = NEW(Storeless);

    *storeless = (Storeless){ .base = { &storeless_ops, str_dup("this node's local store") },
                              .local = local,
                              .engine = engine,
                              .looking_only = looking_only };
    return &storeless->base;
}
