#include "steps/cluster/reconfigure.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "cluster/versions.h"
#include "config/settings.h"
#include "engine/launch.h"
#include "engine/registry.h"
#include "steps/config/sources.h"

/* The engine's own section, or all the others. */
static char *digest_of(const Config *config, const EngineOps *engine, bool of_engine) {
    auto_buffer Buffer text = { 0 };

    FOR_EACH (section, &config->sections)
        if (section_is_written(*section) && engine_takes_section(engine, (*section)->kind) == of_engine)
            section_print(*section, true, &text);
    return sha256_hex(buffer_text(&text), text.size);
}

static bool differ(const Config *running, const Config *present, bool of_engine) {
    const EngineOps *engine = engine_find(running->cluster.type);
    auto_free char *before = digest_of(running, engine, of_engine);
    auto_free char *after = digest_of(present, engine, of_engine);

    return !str_eq(before, after);
}

static int read_present(const Paths *paths, const char *config_file, Sources *sources, Config **ret,
                        Error *err) {
    int r = sources_gather_offline(paths, config_file, sources, err);

    return r < 0 ? r : sources_check(sources, ret, err);
}

static int check_version(Engine *engine, Error *err) {
    auto_cluster Cluster *cluster = cluster_new(engine);

    if (!engine->ops->inspection)
        return 0;
    cluster_observe(cluster, true);
    return cluster_check_version(cluster, err);
}

int reconfigure_check(const Step *step, const Engine *running, Sources *ret, Error *err) {
    const EngineOps *ops = running->ops;
    auto_config Config *present = NULL;

    sources_clear(ret);
    int r = read_present(&step->paths, step->config_file, ret, &present, err);
    if (r < 0)
        return r;
    if (differ(step->config, present, false))
        return error_set(err, -EBUSY, "the configuration has changed outside [%s]; %s", ops->keys->section,
                         step->under_systemd ? "run muster up there first"
                                             : "for that, restart muster run after muster maintenance begin");
    if (!str_eq(ops->service->data_directory(step->config), ops->service->data_directory(present)))
        return error_set(err, -EBUSY, "DataDirectory= has changed, and a restart does not move the data");

    Engine base = *running;
    base.config = present;
    Engine *engine = ops->open(&base);
    r = ops->service->check_machine(engine, err);
    if (r >= 0)
        r = check_version(engine, err);
    ops->close(engine);
    return r;
}

int reconfigure_apply(const Step *step, const Sources *sources, Error *err) {
    auto_config Config *present = NULL;

    int r = config_parse(sources, &present, err);
    if (r < 0 || !differ(step->config, present, true))
        return r;
    return boot_sources_save(&step->paths, sources, err) ?: 1;
}

static char *note_path(const Paths *paths) {
    return path_join(paths->runtime, "started.json");
}

static char *identify_file(const char *path) {
    struct stat st;

    return stat(path, &st) < 0 ? NULL
                               : str_printf("%" PRIu64 " %" PRIu64 " %" PRIu64, (uint64_t) st.st_ino,
                                            (uint64_t) st.st_size, (uint64_t) st.st_mtime);
}

void reconfigure_note_start(const Step *step, const char *unit) {
    auto_free char *program = launch_program(step->paths.runtime, unit);

    if (!program || !str_eq(unit, engine_find(step->config->cluster.type)->service->unit))
        return;

    auto_free char *path = note_path(&step->paths);
    auto_free char *settings = digest_of(step->config, engine_find(step->config->cluster.type), true);
    auto_free char *identity = identify_file(program);
    auto_free char *config_file = step->config_file ? realpath(step->config_file, NULL) : NULL;
    auto_json json_object *note = json_new_object();
    json_set_string(note, "type", step->config->cluster.type);
    json_set_string(note, "settings", settings);
    json_set_string(note, "program", program);
    json_set_string(note, "identity", identity);
    json_set_string(note, "config_file", config_file);
    (void) json_write_file(path, note, 0600, WRITE_VOLATILE, &(Error){ 0 });
}

bool reconfigure_is_due(const Paths *paths, const char *config_file, Error *why) {
    auto_free char *path = note_path(paths);
    auto_json json_object *note = NULL;
    auto_sources Sources sources = { 0 };
    auto_config Config *present = NULL;

    (void) json_read_file(path, &note, why);
    const EngineOps *engine = engine_find(json_get_string(note, "type"));
    const char *program = json_get_string(note, "program");
    if (!engine || !program)
        return false;

    auto_free char *identity = identify_file(program);
    if (!str_eq(identity, json_get_string(note, "identity")))
        return error_set(why, true, "%s has changed since it was started; apply that with: muster restart",
                         program);
    if (read_present(paths, config_file ?: json_get_string(note, "config_file"), &sources, &present, why) < 0)
        return error_wrap(why, true, "the next start would fail");

    auto_free char *settings = digest_of(present, engine, true);
    return !str_eq(settings, json_get_string(note, "settings")) &&
           error_set(why, true, "[%s] has changed since %s was started; apply that with: muster restart",
                     engine->keys->section, engine->type);
}
