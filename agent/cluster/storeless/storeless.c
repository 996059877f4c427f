#include "cluster/storeless/storeless.h"

#include "base/memory.h"
#include "cluster/storeless/blank.h"
#include "cluster/storeless/bundle.h"
#include "cluster/storeless/derive.h"
#include "node/address.h"
#include "roster/document.h"
#include "roster/stamp.h"
#include "store/store.h"

#define IMPORTED_KEY "imported.json"
#define READYING_PAUSE (10 * SECOND)

typedef struct Storeless {
    RosterSource base;
    Store *local;
    Engine *engine;
    bool looking_only;
    bool provided; /* the configuration holds this node's secrets, and it has been readied with them */
    Usec rival_since, next_readying;
    Child announcer;
} Storeless;

/* Generations are each node's own here, so secrets are kept without one. */
static const char *const secrets_keys[] = {
    [SECRETS_OF_VOTERS] = "secrets/voters.json",
    [SECRETS_OF_WORKERS] = "secrets/workers.json",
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

/* Imported secrets override the systemd credential. Leaves *ret alone if there is neither. */
static int read_bundle(Storeless *storeless, json_object **ret, Error *err) {
    const ClusterConfig *config = &storeless->engine->config->cluster;
    auto_free char *path = path_join(directory_of(storeless), IMPORTED_KEY);
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, STORE_OBJECT_MAX, &text, err);
    if (r < 0)
        return r == -ENOENT ? bundle_read_credential(config, ret, err) : r;
    r = bundle_parse(&text, config, ret, err);
    return r < 0 ? error_wrap(err, r, "%s", path) : 0;
}

static int read_secrets(RosterSource *source, UNUSED const char *generation, SecretsAudience audience,
                        json_object **ret, char **ret_version, Error *err) {
    Storeless *storeless = (Storeless *) source;
    auto_json json_object *bundle = NULL;

    int r = path_exists(directory_of(storeless), err);
    if (r > 0)
        r = document_read(storeless->local, secrets_keys[audience], ret, ret_version, err);
    if (r == STORE_ABSENT)
        r = read_bundle(storeless, &bundle, err);
    if (!bundle_part(bundle, audience))
        return r;

    /* Without a version, so that a write on top of it creates the local object. */
    *ret = json_object_get(bundle_part(bundle, audience));
    return STORE_FOUND;
}

static int put_secrets(RosterSource *source, UNUSED const char *generation, SecretsAudience audience,
                       const char *text, const char *version, Error *err) {
    Storeless *storeless = (Storeless *) source;
    Store *local = storeless->local;

    int r = directory_make(directory_of(storeless), 0700, err);
    return r < 0 ? r : local->ops->put(local, secrets_keys[audience], text, strlen(text), version, err);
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

    int r = recall_from_disk(storeless->engine, memory, err);
    if (r >= 0)
        r = read_saved_roster(storeless, &memory->roster, err);
    if (r < 0)
        return r;

    const Roster *saved = memory->roster;
    if (memory->data.present && memory->cluster_id[0] && !str_eq(memory->cluster_id, CLUSTER_ID_UNKNOWN) &&
        !(saved && saved->phase == FORMED && roster_supersedes(saved, memory->cluster_id)))
        return 0;
    if (saved && saved->phase == FORMED)
        STR_COPY(memory->cluster_id, saved->cluster_id);
    else if ((r = read_bundle(storeless, &bundle, err)) >= 0 && bundle_cluster_id(bundle))
        STR_COPY(memory->cluster_id, bundle_cluster_id(bundle));
    return r;
}

int storeless_recall(RosterSource *source, Roster **ret, Error *err) {
    Storeless *storeless = (Storeless *) source;
    auto_recollection Recollection memory = { 0 };

    int r = recall(storeless, &memory, err);
    if (r < 0)
        return r;
    if (memory.cluster_id[0] && !recollection_is_claim(&memory))
        recollection_turn_to(storeless->engine, &memory, memory.cluster_id);
    *ret = TAKE(memory.roster);
    return 0;
}

/* 1 if this node has what it takes to ask its peers and to join them. */
static int gather_secrets(Storeless *storeless, Error *err) {
    Engine *engine = storeless->engine;
    int r = 0;

    if (engine->ops->secrets->provide && !storeless->provided && !storeless->looking_only) {
        r = engine->ops->secrets->provide(engine, err);
        if (r > 0)
            storeless->provided = (r = engine->ops->secrets->publish(engine, "any", err)) >= 0;
    }
    for (SecretsAudience audience = 0; r == 0 && audience < ELEMENTS(secrets_keys); audience++) {
        auto_json json_object *secrets = NULL;
        r = secrets_read(&storeless->base, "any", audience, &secrets, err);
    }
    return r;
}

/* Secrets that were made ahead name no cluster, and it takes a certificate to ask the peers for theirs. */
static int get_ready_to_ask(Storeless *storeless, const Recollection *memory, Error *err) {
    Engine *engine = storeless->engine;

    if (storeless->looking_only || storeless->provided || !engine->ops->secrets->kind ||
        memory->lacks_secrets || memory->cluster_id[0] || memory->data.present || memory->roster ||
        clock_left(storeless->next_readying) > 0)
        return 0;

    int r = engine->ops->secrets->prepare(engine, &(Roster){ .phase = FORMED, .generation = "any" }, err);
    storeless->next_readying = r < 0 ? 0 : clock_now() + READYING_PAUSE;
    return r;
}

static char *text_of(const Roster *roster) {
    return roster ? roster_format(roster, roster->revision) : NULL;
}

static int read_roster(RosterSource *source, Roster **ret, Error *err) {
    Storeless *storeless = (Storeless *) source;
    auto_recollection Recollection memory = { .rival_since = storeless->rival_since };

    int r = recall(storeless, &memory, err);
    if (r >= 0 && !(memory.data.present && str_eq(memory.data.cluster_id, memory.cluster_id)))
        memory.lacks_secrets = (r = gather_secrets(storeless, err)) == 0;
    if (r >= 0)
        r = get_ready_to_ask(storeless, &memory, err);

    auto_free char *before = text_of(memory.roster);
    if (r >= 0)
        r = derive_roster(storeless->engine, &memory, err);
    storeless->rival_since = memory.rival_since;
    blank_announce(&storeless->announcer, storeless->engine, memory.is_blank && !storeless->looking_only);
    if (r < 0 || !memory.roster)
        return r < 0 ? r : STORE_ABSENT;

    auto_free char *text = text_of(memory.roster);
    if (r == DERIVED_CONFIRMED && !storeless->looking_only && !str_eq(text, before)) {
        r = directory_make(directory_of(storeless), 0700, err);
        if (r >= 0)
            r = roster_put_object(storeless->local, ROSTER_KEY, memory.roster, memory.roster->version, err);
        return r < 0 ? r : roster_read(storeless->local, ret, err);
    }
    *ret = TAKE(memory.roster);
    return STORE_FOUND;
}

/* With no arbiter, the peers are what a founder's commit is conditional on. */
static int swap_roster(RosterSource *source, const Roster *next, Error *err) {
    Storeless *storeless = (Storeless *) source;
    auto_roster Roster *saved = NULL;

    int r = read_saved_roster(storeless, &saved, err);
    if (saved && saved->phase != FORMED && next->phase == FORMED &&
        str_eq(saved->generation, next->generation))
        r = derive_check_sole_cluster(storeless->engine, next->cluster_id, err);
    if (r >= 0)
        r = directory_make(directory_of(storeless), 0700, err);
    return r < 0 ? r : roster_write(storeless->local, next, err);
}

int storeless_import(RosterSource *source, json_object *bundle, Error *err) {
    Storeless *storeless = (Storeless *) source;
    auto_free char *path = path_join(directory_of(storeless), IMPORTED_KEY);
    auto_roster Roster *saved = NULL;
    Engine *engine = storeless->engine;
    EngineData data = { 0 };

    int r = engine->ops->service->read_data(engine, &data, err);
    if (r >= 0)
        r = directory_make(directory_of(storeless), 0700, err);
    if (r >= 0)
        r = json_write_file(path, bundle, 0600, WRITE_DURABLE, err);

    /* A voter's own may be newer than the export, and the only copy: a Swarm's unlock key is. */
    const char *cluster_id = bundle_cluster_id(bundle);
    bool is_of_it = data.present && (!cluster_id || str_eq(data.cluster_id, cluster_id));
    for (size_t i = 0; r >= 0 && i < ELEMENTS(secrets_keys); i++)
        if (i != SECRETS_OF_VOTERS || !is_of_it)
            r = store_remove(storeless->local, secrets_keys[i], err);
    if (r >= 0 && (r = read_saved_roster(storeless, &saved, err)) == STORE_FOUND && saved->phase == FORMED &&
        cluster_id && !str_eq(saved->cluster_id, cluster_id))
        return store_remove(storeless->local, ROSTER_KEY, err);
    return r;
}

int storeless_check_peers_are_blank(const Engine *engine, Error *err) {
    auto_sightings Sightings peers = { 0 };

    int r = sightings_list(engine, &peers, err);
    return r < 0 ? r : blank_check_peers(engine, &peers, err);
}

void storeless_close(RosterSource *source) {
    if (source)
        child_stop(&((Storeless *) source)->announcer);
    free(source);
}

RosterSource *storeless_open(Engine *engine, Store *local, bool looking_only) {
    static const RosterSourceOps ops = { read_roster, swap_roster, read_secrets, put_secrets };
    Storeless *storeless = NEW(Storeless);

    *storeless = (Storeless){ .base = { &ops, "this node's local store" },
                              .local = local,
                              .engine = engine,
                              .looking_only = looking_only };
    return &storeless->base;
}
