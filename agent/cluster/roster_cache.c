#include "cluster/roster_cache.h"

#include "roster/mark.h"
#include "roster/stamp.h"

static Usec now_of(const Engine *engine) {
    return engine->host->clock.now(&engine->host->clock);
}

void roster_cache_clear(RosterCache *cache) {
    roster_free(cache->stored);
    roster_free(cache->mark);
    roster_free(cache->known);
}

static int read_stored(const Engine *engine, Roster **ret, Error *err) {
    const ClusterConfig *config = &engine->config->cluster;

    int r = engine->rosters->ops->read(engine->rosters, ret, err);
    const Roster *roster = *ret;
    if (r == STORE_FOUND && roster->phase != FORGOTTEN &&
        (!str_eq(roster->name, config->name) || !str_eq(roster->type, config->type)))
        return error_permanent(err, -EEXIST,
                               "%s holds %s cluster %s, not %s cluster %s; give each cluster its own Store=",
                               engine->rosters->name, roster->type, roster->name, config->type, config->name);
    return r;
}

int roster_cache_get(RosterCache *cache, const Engine *engine, Usec max_age, Usec retry_after) {
    auto_roster Roster *roster = NULL;
    Usec now = now_of(engine), age = cache->doubted ? MIN(max_age, SECOND) : max_age;

    cache->due_at = cache->failed_at ? cache->failed_at + retry_after
                    : !cache->valid  ? now
                    : age == FOREVER ? FOREVER
                                     : cache->read_at + age;
    if (now < cache->due_at)
        return 0;

    int r = read_stored(engine, &roster, &cache->problem);
    if (r < 0) {
        cache->failed_at = now_of(engine);
        cache->due_at = cache->failed_at + retry_after;
        return r;
    }

    /* The reply may have been on its way for long, so its age counts from the request. */
    roster_free(cache->stored);
    cache->stored = TAKE(roster);
    cache->valid = true;
    cache->doubted = false;
    cache->problem = (Error){ 0 };
    cache->failed_at = 0;
    cache->read_at = now;
    cache->due_at = max_age == FOREVER ? FOREVER : now + max_age;
    return 1;
}

int roster_cache_get_mark(RosterCache *cache, const Engine *engine, Usec max_age, Error *err) {
    Usec now = now_of(engine);

    if (cache->mark_valid && now - cache->mark_read_at < max_age)
        return 0;
    roster_free(TAKE(cache->mark));

    int r = mark_read(engine->rosters->store, &cache->mark, err);
    cache->mark_valid = r >= 0;
    cache->mark_read_at = now;
    return r < 0 ? r : 1;
}

void roster_cache_invalidate(RosterCache *cache) {
    roster_free(TAKE(cache->stored));
    cache->valid = false;
}

static char *known_path(const Engine *engine) {
    auto_free char *home = stamp_directory(engine->ops->service->data_directory(engine->config));

    return path_join(home, ROSTER_KEY);
}

static bool speaks_of(const Roster *roster, const char *cluster_id) {
    /* A forgetting is not remembered, since a quorum that still runs undoes it. */
    return roster && roster->phase != FORGOTTEN &&
           (roster_names(roster, cluster_id) || roster_supersedes(roster, cluster_id));
}

/* It only adds caution, so a copy that cannot be read counts as none. */
static Roster *load_known(const Engine *engine, const char *cluster_id) {
    auto_free char *path = known_path(engine);
    auto_json json_object *record = NULL;
    auto_roster Roster *roster = NULL;
    Error ignored;

    if (engine->host->ops->read_record(engine->host, path, &record, &ignored) >= 0)
        (void) roster_from_json(record, &roster, &ignored);
    return speaks_of(roster, cluster_id) ? TAKE(roster) : NULL;
}

static bool is_news(const Roster *stored, const Roster *known, const char *cluster_id) {
    if (!known)
        return true;
    if (roster_supersedes(stored, cluster_id) && !roster_supersedes(known, cluster_id))
        return true;
    return stored->revision > known->revision ||
           (stored->revision == known->revision && !json_object_equal(stored->as_read, known->as_read));
}

void roster_cache_learn(RosterCache *cache, const Engine *engine, const char *cluster_id) {
    if (!str_eq(cache->known_of, cluster_id)) {
        roster_free(cache->known);
        cache->known = load_known(engine, cluster_id);
        cache->known_unsaved = false;
        STR_COPY(cache->known_of, cluster_id);
    }
    if (speaks_of(cache->stored, cluster_id) && is_news(cache->stored, cache->known, cluster_id)) {
        roster_free(cache->known);
        cache->known = roster_copy(cache->stored);
        cache->known_unsaved = true;
    }
}

int roster_cache_save(RosterCache *cache, const Engine *engine, Error *err) {
    if (!cache->known_unsaved)
        return 0;

    auto_free char *path = known_path(engine);
    int r = engine->host->ops->write_record(engine->host, path, cache->known->as_read, err);
    cache->known_unsaved = r < 0;
    return r;
}
