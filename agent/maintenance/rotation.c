#include "maintenance/rotation.h"

#include "base/log.h"
#include "engine/authority.h"
#include "engine/secrets.h"
#include "pki/decide.h"
#include "roster/secrets.h"

/* While a stage is under way, voters look so many times in each WatchEvery=. */
enum {
    LOOKS_IN_A_STAGE = 5
};

static const char *const stage_news[] = {
    [TRUST_SETTLED] = "the CA is rotated: every member trusts the new one alone",
    [TRUST_BOTH] = "every member trusts both CAs; renew the clients, then run: muster rotate-ca finish",
    [TRUST_SWITCHING] = "the members now get certificates from the new CA",
    [TRUST_DROPPING] = "the members now stop trusting the old CA",
};

static const Roster *current_roster(const Cluster *cluster) {
    return roster_names(cluster->roster, cluster->data.cluster_id) ? cluster->roster : NULL;
}

static const char *generation_of(const Cluster *cluster) {
    return current_roster(cluster) ? cluster->roster->generation : cluster->stamp.generation;
}

static bool is_serving(const Cluster *cluster) {
    return is_sealed_member(&cluster->facts) && cluster->facts.standing == STANDING_MEMBER;
}

static bool all_are_noted(const Roster *roster, json_object *secrets) {
    if (roster)
        FOR_EACH (voter, &roster->voters)
            if (!trust_has_member(secrets, voter->member_id))
                return false;
    return roster != NULL;
}

static int observe(const Cluster *cluster, json_object *secrets, RotationFacts *ret, Error *err) {
    const Engine *engine = cluster->engine;

    *ret = (RotationFacts){ .stage = trust_stage(secrets),
                            .finish_ordered = trust_finish_is_ordered(secrets),
                            .voter = is_voter(&cluster->facts),
                            .running = cluster->view.running,
                            .serving = is_serving(cluster),
                            .leads = cluster->facts.rank == RANK_LEADER,
                            .noted = trust_has_member(secrets, cluster->data.member_id),
                            .all_noted = all_are_noted(current_roster(cluster), secrets) };
    return trust_version(secrets) ? engine_trust_fit(engine, secrets, &ret->fit, err) : 0;
}

static int ask_workers(Engine *engine, json_object *secrets, RotationFacts *facts, Error *err) {
    const SecretsOps *ops = engine->ops->secrets;
    auto_members Members behind = { 0 };

    int r =
        ops->list_workers_behind ? ops->list_workers_behind(engine, trust_version(secrets), &behind, err) : 0;
    facts->workers_asked = true;
    facts->workers_done = r >= 0 && behind.count == 0;
    return r;
}

/* The workers' certificate changes in the same write as the stage, so no worker takes up half of one. */
static int change(Cluster *cluster, json_object *secrets, RotationAction action, Error *err) {
    Engine *engine = cluster->engine;
    const SecretsKind *kind = engine->ops->secrets->kind;
    auto_json json_object *changed = json_copy(secrets);
    int r = 0;

    if (action == ROTATION_NOTE)
        trust_note_member(changed, cluster->data.member_id);
    if (action == ROTATION_ADVANCE) {
        roster_cache_doubt(&cluster->cache);
        r = roster_confirm(engine->rosters, cluster->roster, err);
        trust_advance(changed);
    }
    if (r >= 0 && kind->renew_workers && cluster->facts.rank == RANK_LEADER)
        r = kind->renew_workers(engine, changed, err);
    if (r < 0 || json_object_equal(changed, secrets))
        return r;

    r = secrets_change(engine->rosters, generation_of(cluster), secrets, changed, err);
    if (r >= 0 && action == ROTATION_ADVANCE)
        log_info("%s", stage_news[trust_stage(changed)]);
    if (r >= 0)
        r = engine_secrets_publish(engine, kind, generation_of(cluster), err);
    return r < 0 ? r : 1;
}

static int act(Cluster *cluster, json_object *secrets, bool from_store, Error *err) {
    Engine *engine = cluster->engine;
    RotationFacts facts;

    int r = observe(cluster, secrets, &facts, err);
    if (r >= 0 && rotation_decide(&facts) == ROTATION_ASK_WORKERS) {
        /* Whoever began the stage may have died before it told them. */
        r = from_store
                ? engine_secrets_publish(engine, engine->ops->secrets->kind, generation_of(cluster), err)
                : 0;
        r = r < 0 ? r : ask_workers(engine, secrets, &facts, err);
    }
    if (r < 0)
        return r;

    RotationAction action = rotation_decide(&facts);
    engine->trust_is_behind = action == ROTATION_RESTART_IN_TURN;
    if (engine->trust_is_behind)
        roster_cache_doubt(&cluster->cache);
    if (action == ROTATION_RESTART_NOW) {
        log_info("restarting %s, since the cluster's CA has changed", engine->ops->type);
        return engine->ops->service->stop(engine, err) ?: 1;
    }
    return from_store && facts.voter && facts.serving ? change(cluster, secrets, action, err) : 0;
}

static Usec pause_for(const Cluster *cluster, json_object *secrets) {
    const Engine *engine = cluster->engine;
    Usec watch = engine->config->cluster.watch_every, pause = cluster_slow_watch(cluster);
    TrustStage stage = trust_stage(secrets);

    if (stage != TRUST_SETTLED && (stage != TRUST_BOTH || trust_finish_is_ordered(secrets)))
        pause = is_voter(&cluster->facts) ? watch / LOOKS_IN_A_STAGE : watch;
    if (!is_serving(cluster))
        pause = MIN(pause, watch);
    if (!engine->ops->secrets->kind->renew_workers)
        return pause;

    auto_certificate_files CertificateFiles files = engine_certificate_files(engine);
    time_t left = certificate_files_expiry(&files).certificate - time(NULL);
    return MIN(pause, left > 0 ? MAX((Usec) left * SECOND / 4, SECOND) : watch);
}

static int look(Rotation *rotation, Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    auto_json json_object *own = NULL;
    auto_json json_object *latest = NULL;

    /* The cluster loop reports a copy that is missing or does not fit. */
    rotation->pause = cluster_slow_watch(cluster);
    if (engine_secrets_read(engine, engine->ops->secrets->kind, &own, &(Error){ 0 }) < 0 ||
        !trust_exists(own))
        return 0;

    /* A start must not wait for the store, and nor need each turn wait for one that is down. */
    bool asks = rotation->last_look && !cluster->cache.failed_at;
    int asked = asks ? engine_secrets_follow(engine, generation_of(cluster), &latest, err) : 0;
    json_object *secrets = asks && asked >= 0 ? latest : own;

    int r = act(cluster, secrets, secrets == latest, err);
    rotation->pause =
        MIN(pause_for(cluster, secrets), asks ? UINT64_MAX : engine->config->cluster.watch_every);
    return r ?: asked < 0 ? asked : secrets_are_newer(secrets, own);
}

bool rotation_tend(Rotation *rotation, Cluster *cluster) {
    const ClusterFacts *facts = &cluster->facts;
    Usec watch = cluster->engine->config->cluster.watch_every;
    Error err = { 0 };

    if (!cluster->engine->ops->secrets->kind || facts->storeless || facts->data != DATA_OWN ||
        facts->fate == FATE_GIVEN_UP || facts->fate == FATE_REPLACED || cluster->leave_reason)
        return false;

    Usec pause = is_serving(cluster) ? rotation->pause : MIN(rotation->pause, watch);
    if (rotation->last_look && cluster_now(cluster) - rotation->last_look < pause)
        return false;

    int r = look(rotation, cluster, &err);
    rotation->last_look = cluster_now(cluster);
    if (r > 0)
        rotation->pause = 0;
    if (r < 0 && r != -EAGAIN && !str_eq(err.text, rotation->problem.text))
        log_warning("cannot follow the cluster's secrets: %s", err.text);
    STR_COPY(rotation->problem.text, r < 0 ? err.text : "");
    return r > 0;
}
