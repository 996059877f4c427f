#include "maintenance/snapshot_schedule.h"

#include <sys/resource.h>

#include "base/log.h"
#include "engine/saving.h"

#define SNAPSHOT_TIMEOUT (6 * HOUR)
#define LONGEST_RETRY_PAUSE (5 * MINUTE)

/* So that one taken by hand shows, and a step of the clock delays nothing for long. */
#define LONGEST_WAIT HOUR

static Usec time_until_due(const Engine *engine, time_t newest) {
    Usec age = (Usec) MAX(time(NULL) - newest, 0) * SECOND, every = backup_settings(engine).every;

    return age < every ? every - age : 0;
}

/* The store says what is due, so that neither a restart nor a new leader adds a snapshot or skips one. */
static int look_and_take(void *argument, uint64_t *ret_newest, Error *err) {
    const Cluster *cluster = argument;
    const Config *config = cluster->engine->config;
    auto_snapshots Snapshots snapshots = { 0 };
    auto_store Store *store = NULL;
    Snapshot saved = { 0 };

    int r = store_open(backup_settings(cluster->engine).store, config, cluster->engine->node, &store, err);
    if (r >= 0)
        r = snapshots_list(store, config->cluster.name, &snapshots, err);
    if (r < 0)
        return r;

    const Snapshot *newest = snapshots_newest(&snapshots, cluster->data.cluster_id, time(NULL));
    *ret_newest = newest ? (uint64_t) newest->taken : 0;
    if (cluster->facts.rank != RANK_LEADER || time_until_due(cluster->engine, (time_t) *ret_newest) > 0)
        return 0;

    /* An engine of its own, since the agent's connections are still the agent's. */
    Engine *engine = cluster->engine->ops->open(cluster->engine);
    (void) setpriority(PRIO_PROCESS, 0, 10);
    r = backup_to_store(engine, store, &saved, err);
    engine->ops->close(engine);
    if (saved.taken) {
        auto_free char *url = snapshot_url(store, &saved);
        *ret_newest = (uint64_t) saved.taken;
        log_info("saved the snapshot %s", url);
    }
    return r;
}

static void plan_next_look(SnapshotSchedule *schedule, Cluster *cluster, int result, const Error *err) {
    Usec wait = time_until_due(cluster->engine, schedule->newest);

    if (result < 0 && !str_eq(schedule->problem.text, err->text))
        log_warning("snapshots: %s", err->text);
    STR_COPY(schedule->problem.text, result < 0 ? err->text : "");

    schedule->pause.longest = MIN(backup_settings(cluster->engine).every, LONGEST_RETRY_PAUSE);
    schedule->pause.first = MIN(schedule->pause.longest, 5 * SECOND);
    if (wait > 0)
        backoff_reset(&schedule->pause);
    schedule->next_look = clock_now() + (wait > 0 ? MIN(wait, LONGEST_WAIT) : backoff_next(&schedule->pause));
}

void snapshots_tend(SnapshotSchedule *schedule, Cluster *cluster, bool ready) {
    uint64_t newest = 0;
    Error err = { 0 };
    int r = 0;

    if (!backup_settings(cluster->engine).every)
        return;
    if (child_is_started(&schedule->job)) {
        if (!child_has_ended(&schedule->job))
            return;
        r = child_finish(&schedule->job, &newest, NULL, &err);
        if (r >= 0 || newest > 0)
            schedule->newest = (time_t) newest;
        plan_next_look(schedule, cluster, r, &err);
    }

    bool newly_leads = (cluster->facts.rank == RANK_LEADER) && !schedule->leads;
    if (!ready || (clock_left(schedule->next_look) > 0 && !newly_leads))
        return;
    schedule->leads = cluster->facts.rank == RANK_LEADER;
    r = child_start(&schedule->job, look_and_take, cluster, SNAPSHOT_TIMEOUT, &err);
    if (r < 0)
        plan_next_look(schedule, cluster, r, &err);
}
