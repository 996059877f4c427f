#include "steps/config/sources.h"

#include <inttypes.h>

#include "cloud/cloud.h"
#include "cluster/check.h"
#include "config/ini.h"
#include "config/userdata.h"
#include "config/value.h"
#include "engine/registry.h"
#include "node/address.h"
#include "node/machine.h"
#include "signal/signal.h"
#include "steps/signal/upload.h"
#include "steps/step.h"
#include "volume/volume.h"

static int check_node(const Config *config, Error *err) {
    const NodeConfig *node = &config->node;

    if (node->address && address_check_setting(node->address, err) < 0)
        return section_error(node->source, "Address", err, "Address=%.120s: %s", node->address, err->text);
    return upload_check_config(config, err);
}

static int check_data_volume(const Config *config, Error *err) {
    const EngineOps *engine = engine_find(config->cluster.type);

    if (!engine)
        return 0;

    /* dockerd is the machine's own service, and volumes beside it are commonly for its containers. */
    bool chosen = section_has(engine_data_section(engine, config), "DataDirectory");
    bool belongs_on_volume =
        str_eq(config->cluster.role, "voter") && !engine->service->guarded_unit && !chosen;
    return volume_check_data_directory(config, engine->service->data_directory(config), belongs_on_volume,
                                       err);
}

static int check_sections(const Config *config, Error *err) {
    static int (*const checks[])(const Config *, Error *) = {
        cloud_check_config, check_node, volume_check_config, cluster_check_config, signal_check_config,
    };
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ELEMENTS(checks); i++)
        r = checks[i](config, err);
    return r;
}

/* These look for what is missing, so they mean nothing once a faulty section has been left out. */
static int check_whole(const Config *config, Error *err) {
    if (config->node.require_config && config_is_empty(config))
        return section_error(config->node.source, "RequireConfig", err,
                             "RequireConfig=yes, but no volume, cluster or signal is configured; does the "
                             "user data start with #muster?");
    return check_data_volume(config, err);
}

int sources_check(const Sources *sources, Config **ret, Error *err) {
    auto_config Config *config = NULL;

    int r = config_parse(sources, &config, err);
    if (r >= 0)
        r = check_sections(config, err);
    if (r >= 0)
        r = check_whole(config, err);
    if (r >= 0)
        *ret = TAKE(config);
    return MIN(r, 0);
}

Config *sources_review(const Sources *sources) {
    Config *config = config_salvage(sources);
    const ClusterConfig *cluster = &config->cluster;
    Error err;

    if (cluster->size % 2 == 0) {
        (void) section_error(cluster->source, "Size", &err,
                             "warning: Size=%" PRIu64 " survives no more failures than Size=%" PRIu64
                             "; use an odd number of voters",
                             cluster->size, cluster->size - 1);
        strlist_add(&config->warnings, err.text);
    }

    int r = 0;
    while ((r = check_sections(config, &err)) < 0 && config_reject(config, &err))
        continue;
    if (config->mistakes.count == 0 && (r < 0 || check_whole(config, &err) < 0))
        strlist_add(&config->mistakes, err.text);
    return config;
}

int sources_add_named_file(Sources *sources, const char *path, Error *err) {
    auto_buffer Buffer raw = { 0 };
    auto_buffer Buffer ours = { 0 };

    int r = file_read(path, USERDATA_SIZE_MAX, &raw, err);
    if (r < 0)
        return error_permanent(err, r, "%s", err->text);

    /* Unlike user data, a file needs no #muster line. */
    IniReader reader = { .text = buffer_text(&raw), .size = raw.size };
    bool is_plain = ini_next(&reader, err) == INI_SECTION;
    r = is_plain ? 0 : userdata_extract(buffer_text(&raw), raw.size, &ours, err);
    if (r < 0)
        return error_wrap(err, r, "%s:1", path);

    const Buffer *text = r > 0 ? &ours : &raw;
    return sources_add(sources, path, buffer_text(text), text->size, err);
}

const Source *sources_find_user_data(const Sources *sources) {
    const Source *last = sources->count > 0 ? &sources->items[sources->count - 1] : NULL;

    return last && str_eq(last->name, USER_DATA_SOURCE) ? last : NULL;
}

static bool is_credential(const Source *source) {
    return str_after(source->name, "/run/credentials/") != NULL;
}

int sources_gather_offline(const Paths *paths, const char *config_file, Sources *sources, Error *err) {
    auto_sources Sources saved = { 0 };

    if (config_file)
        return sources_add_named_file(sources, config_file, err);

    int r = sources_add_local(sources, err);
    if (r < 0)
        return r;
    r = boot_sources_load(paths, &saved, err);
    if (r == -EACCES)
        return error_wrap(err, r, "only root can see this boot's user data; use sudo, or name a file");
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    bool has_credential = sources->count > 0 && is_credential(&sources->items[sources->count - 1]);
    FOR_EACH (source, &saved) {
        bool credential = is_credential(source) && !has_credential;
        if (r >= 0 && (credential || source == sources_find_user_data(&saved)))
            r = sources_add(sources, source->name, buffer_text(&source->text), source->text.size, err);
    }
    return r;
}

int sources_fetch_user_data(const Config *local, Sources *sources, Error *err) {
    auto_buffer Buffer raw = { 0 };
    auto_buffer Buffer ours = { 0 };

    int r = cloud_select(local)->user_data(local, &raw, err);
    if (r < 0)
        return r;
    r = userdata_extract(buffer_text(&raw), raw.size, &ours, err);
    if (r < 0)
        return r;

    if (sources_find_user_data(sources))
        sources_drop_last(sources);
    return r > 0 ? sources_add(sources, USER_DATA_SOURCE, buffer_text(&ours), ours.size, err) : 0;
}

int identify_by_platform(const Config *local, Node *node, Error *err) {
    const CloudOps *cloud = cloud_select(local);

    str_replace(&node->platform, cloud->name);
    int r = cloud->identify ? cloud->identify(local, node, err) : 0;
    if (r >= 0 && node->id && !name_is_valid(node->id)) {
        free(TAKE(node->id));
        return error_set(err, -EBADMSG, "the platform gave an instance id that is not " NAME_RULE);
    }
    return r;
}

int identify_by_config(const Config *config, Node *node, Error *err) {
    if (config->node.id)
        str_replace(&node->id, config->node.id);
    return node->id ? 0 : machine_identity(&node->id, err);
}
