#include "steps/cluster/watchdog.h"

#include "base/log.h"
#include "base/memory.h"
#include "io/http.h"

#define TICK SECOND
#define STUCK_AFTER (2 * SECOND)

static bool is_cut(const void *context) {
    const Watchdog *watchdog = context;

    return watchdog->look_began && watchdog->look_began == watchdog->cut_turn;
}

static void cut_short(Watchdog *watchdog, Usec turn, const char *reason) {
    watchdog->cut_turn = turn;
    health_set_unready(watchdog->health);
    log_info("cutting a slow call short: %s", reason);
}

/* Returns when that turn began. */
static Usec await_stuck_turn(const Watchdog *watchdog) {
    for (;;) {
        clock_sleep(TICK);

        Usec began = watchdog->turn_began;
        if (began && clock_now() - began >= STUCK_AFTER)
            return began;
    }
}

static int watch_notice(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    Watchdog *watchdog = argument;
    Departure *departure = &watchdog->departure;

    for (Usec turn; (turn = await_stuck_turn(watchdog));) {
        /* Under a notice it polls no more, so that a slow metadata service delays no heartbeat. */
        if (!departure->noticed_at) {
            departure_poll_notice(departure, watchdog->engine->fleet);
            if (departure->noticed_at)
                cut_short(watchdog, turn, "the cloud is taking this VM out of service");
        }
        departure_answer_cloud(departure, watchdog->step, watchdog->engine->fleet, false);
    }
    return 0;
}

static int watch_roster(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    Watchdog *watchdog = argument;
    Usec next_read = 0;

    for (Usec turn; (turn = await_stuck_turn(watchdog));) {
        auto_roster Roster *roster = NULL;
        if (watchdog->given_up || clock_now() - STUCK_AFTER < watchdog->roster_due ||
            clock_left(next_read) > 0)
            continue;

        next_read = clock_now() + watchdog->step->config->cluster.watch_every;
        if (watchdog->engine->rosters->ops->read(watchdog->engine->rosters, &roster, err) < 0 || !roster ||
            watchdog->turn_began != turn || !roster_supersedes(roster, watchdog->cluster_id))
            continue;
        watchdog->given_up = true;
        cut_short(watchdog, turn, "the roster says that this node's cluster was given up");
    }
    return 0;
}

static void keep_running(Watchdog *watchdog, Child *child, ChildWork work) {
    Error err;

    if (child_is_started(child) && child_has_ended(child))
        child_stop(child);

    /* Started aside, since the new process writes to its copy of a Child. */
    Child started = *child;
    if (!child_is_started(child) && child_start(&started, work, watchdog, FOREVER, &err) < 0)
        log_warning("the watchdog: %s", err.text);
    *child = started;
}

void watchdog_keep_running(Watchdog *watchdog) {
    const Config *config = watchdog->step->config;

    if (watchdog->engine->fleet)
        keep_running(watchdog, &watchdog->notice_watcher, watch_notice);
    if (config->cluster.store && !cluster_is_storeless(config) && str_eq(config->cluster.role, "voter"))
        keep_running(watchdog, &watchdog->roster_watcher, watch_roster);
}

Watchdog *watchdog_new(const Step *step, const Engine *engine, Health *health) {
    Watchdog *watchdog = shared_alloc(sizeof(Watchdog));

    *watchdog = (Watchdog){ .step = step, .engine = engine, .health = health, .roster_due = FOREVER };
    http_interrupt_when(is_cut, watchdog);
    return watchdog;
}

void watchdog_stop(Watchdog *watchdog) {
    child_stop(&watchdog->notice_watcher);
    child_stop(&watchdog->roster_watcher);
}

void watchdog_begin_turn(Watchdog *watchdog) {
    watchdog_keep_running(watchdog);
    watchdog->turn_began = watchdog->look_began = clock_now();
}

bool watchdog_end_look(Watchdog *watchdog, const Cluster *cluster) {
    bool cut = is_cut(watchdog);
    bool serves = is_sealed_member(&cluster->facts);
    bool knows = cluster->facts.fate >= FATE_GIVEN_UP;
    bool read_since_cut =
        watchdog->look_began > watchdog->cut_turn && cluster->cache.read_at >= watchdog->look_began;

    watchdog->look_began = 0;
    if (cut)
        return true;
    if (read_since_cut && cluster->facts.fate == FATE_CURRENT)
        watchdog->given_up = false;
    watchdog->roster_due = serves && !knows ? cluster->cache.due_at : FOREVER;
    if (serves && !str_eq(watchdog->cluster_id, cluster->stamp.cluster_id)) {
        STR_COPY(watchdog->cluster_id, cluster->stamp.cluster_id);
        watchdog->given_up = false;
    }
    return false;
}

void watchdog_end_turn(Watchdog *watchdog) {
    watchdog->turn_began = 0;
}
