#include "cluster/check.h"

#include "cluster/storeless/storeless.h"
#include "engine/backups.h"
#include "engine/peers.h"
#include "engine/registry.h"
#include "store/store.h"

static int check_engine(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;
    auto_strlist StrList types = { 0 };

    for (const EngineOps *const *engine = engines; *engine; engine++)
        strlist_add(&types, (*engine)->type);
    if (cluster->type && !strlist_has(&types, cluster->type))
        return section_error_choice(cluster->source, "Type", cluster->type, &types, err);

    for (const EngineOps *const *engine = engines; *engine; engine++) {
        const Section *section = config_section(config, (*engine)->keys->section);
        if (section_is_written(section) && !engine_takes_section(engine_find(cluster->type), (*engine)->keys))
            return section_error(section, NULL, err, "[%s] has no effect without Type=%s in [Cluster]",
                                 (*engine)->keys->section, (*engine)->type);
    }
    return 0;
}

static int check_store(const ClusterConfig *cluster, Error *err) {
    if (!cluster->store &&
        (cluster->size > 1 || (cluster->peers.count > 0 && !strlist_has(&cluster->peers, "none")) ||
         !str_eq(cluster->role, "voter") || !str_eq(cluster->found, "auto")))
        return section_error(
            cluster->source, NULL, err,
            "a cluster of several nodes needs Store=, such as s3://bucket/%s, or Store=none with Peers=; "
            "otherwise each node would found its own",
            cluster->name);
    if (cluster->store && !str_eq(cluster->store, "none") && store_check_url(cluster->store, err) < 0)
        return section_error(cluster->source, "Store", err, "Store=: %s", err->text);
    return 0;
}

int cluster_check_config(const Config *config, Error *err) {
    const ClusterConfig *cluster = &config->cluster;

    int r = check_engine(config, err);
    if (r < 0 || !cluster->type)
        return r;

    const EngineOps *engine = engine_find(cluster->type);
    bool worker = str_eq(cluster->role, "worker");
    if (worker && !engine->has_workers)
        return section_error(cluster->source, "Role", err, "Role=worker: %s has only voters", engine->type);
    if (worker && str_eq(cluster->ready_when, "full"))
        return section_error(cluster->source, "ReadyWhen", err,
                             "ReadyWhen=full: a worker cannot count the voters; use member");
    if (!engine->maintenance->renew && section_has(cluster->source, "CertificateLifetime"))
        return section_error(cluster->source, "CertificateLifetime", err,
                             "CertificateLifetime= has no effect: %s issues its own certificates",
                             engine->type);

    r = peers_check_config(config, err);
    if (r >= 0)
        r = storeless_check_config(config, err);
    if (r >= 0)
        r = check_store(cluster, err);
    if (r >= 0)
        r = backup_check_config(engine, config, err);
    return r < 0 ? r : engine->check_config(config, err);
}
