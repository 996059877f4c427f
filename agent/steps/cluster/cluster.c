#include "cluster/cluster.h"

#include <systemd/sd-daemon.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/random.h"
#include "engine/damage.h"
#include "maintenance/rotation.h"
#include "maintenance/snapshot_schedule.h"
#include "maintenance/turn.h"
#include "maintenance/vitals.h"
#include "steps/cluster/fresh_start.h"
#include "steps/cluster/leave.h"
#include "steps/cluster/no_cluster.h"
#include "steps/cluster/node_host.h"
#include "steps/cluster/reconfigure.h"
#include "steps/cluster/watchdog.h"
#include "steps/health/health.h"
#include "steps/health/metrics.h"
#include "steps/steps.h"

#define SHORTEST_PAUSE (10 * MSEC)
#define MEMBER_PAUSE (500 * MSEC)

/* No true sequence of changes is this long, so pausing keeps a fault from spinning. */
enum {
    CHANGES_IN_A_ROW_MAX = 20
};

/* A wait is noticed to have ended within a twentieth of its own length. */
static Usec pause_after(Usec waited) {
    Usec pause = MIN(MAX(waited / 20, SHORTEST_PAUSE), CLUSTER_LONGEST_PAUSE);

    return pause - random_u64() % (pause / 4);
}

/* What the step remembers between turns. */
typedef struct Loop {
    Step *step;
    Cluster *cluster;
    Health *health;
    Watchdog *watchdog;
    SnapshotSchedule snapshots;
    Rotation rotation;
    Vitals vitals;
    Turn turn;
    Sources present; /* the configuration for the restart in hand */
    bool outdated;   /* that has become this boot's */
    bool is_new;     /* it was no member when this boot began */
    bool inherited;  /* its data is older than muster here, so it is not new even while unsealed */
    bool was_ready;  /* the deadline no longer applies */
    Usec last_change, last_ready;
    Usec reprieve; /* after a fresh start, the deadline that counts */
    unsigned changes_in_a_row;
    Error last_trouble;
} Loop;

static uint64_t count_voters_up(const Cluster *cluster) {
    uint64_t count = 0;

    FOR_EACH (member, &cluster->members)
        count += member->role == ROLE_VOTER && member->health == MEMBER_UP;
    return has_quorum(&cluster->facts) ? count : 0;
}

static ClusterHealth judge_health(const Cluster *cluster, const Vitals *vitals, const ClusterTurn *turn) {
    bool short_handed =
        is_voter(&cluster->facts) && cluster->view.voters < cluster->engine->config->cluster.size;

    if (!turn->ready)
        return HEALTH_UNAVAILABLE;
    return !turn->whole || short_handed || cluster->view.alarm || vitals->renewal_problem.text[0]
               ? HEALTH_DEGRADED
               : HEALTH_HEALTHY;
}

static ClusterStatus describe(const Loop *loop, const ClusterTurn *turn) {
    const Cluster *cluster = loop->cluster;
    const ClusterConfig *config = &loop->step->config->cluster;
    const Vitals *vitals = &loop->vitals;
    const Voter *holder = roster_find_turn(cluster_last_roster(cluster));

    return (ClusterStatus){
        .type = config->type,
        .name = config->name,
        .role = config->role,
        .address = cluster->engine->self.address,
        .cluster_id = cluster->data.present ? cluster->data.cluster_id : NULL,
        .member_id = cluster->data.present ? cluster->data.member_id : NULL,
        .concern = turn->whole || !turn->ready ? NULL : turn->concern.text,
        .alarm = cluster->view.alarm,
        .turn_holder = holder ? holder->node : NULL,
        .turn_purpose = holder ? turn_purpose_name(holder->turn.held) : NULL,
        .turn = loop->turn.decision.reason[0] ? loop->turn.decision.reason : NULL,
        .certificate_problem = vitals->renewal_problem.text[0] ? vitals->renewal_problem.text : NULL,
        .voters = cluster->view.voters,
        .voters_up = count_voters_up(cluster),
        .size = config->size,
        .set_aside = vitals->set_aside,
        .certificate_expires = (uint64_t) MAX(vitals->expiry.certificate, 0),
        .ca_expires = (uint64_t) MAX(vitals->expiry.authority, 0),
        .last_snapshot = (uint64_t) loop->snapshots.findings.current,
        .last_verified_snapshot = (uint64_t) loop->snapshots.findings.verified,
        .snapshot_problem = snapshots_problem(&loop->snapshots),
        .is_new = loop->is_new,
        .live = cluster->view.running,
        .ready = turn->ready,
        .was_ready = loop->was_ready || turn->ready,
        .whole = turn->whole,
        .leader = cluster->facts.rank == RANK_LEADER,
        .health = judge_health(cluster, vitals, turn),
        .departure = !cluster->leave_reason ? DEPARTURE_NONE
                     : !turn->may_go        ? DEPARTURE_LEAVING
                     : turn->ready          ? DEPARTURE_LAST_VOTER
                                            : DEPARTURE_LEFT,
    };
}

static void publish_metrics(Health *health, const ClusterStatus *status) {
    auto_free char *text = health ? metrics_format(status, time(NULL)) : NULL;

    health_set_metrics(health, text);
}

static void report(Loop *loop, const ClusterTurn *turn, const char *concern) {
    Step *step = loop->step;
    const ClusterConfig *config = &step->config->cluster;
    /* A concern is older than the turn's action, which may have ended it. */
    const char *trouble = turn->troubled ? turn->report.text : turn->moved_on ? NULL : concern;
    bool has_left = turn->may_go && !loop->watchdog->departure.noticed_at;

    if (turn->ready) {
        (void) step_succeed(step, "a %s of %s cluster %s", config->role, config->type, config->name);
        if (trouble && !str_eq(loop->last_trouble.text, trouble))
            log_warning("%s", trouble);
        if (trouble || turn->whole)
            STR_COPY(loop->last_trouble.text, trouble);
    } else if (turn->report.permanent || (has_left && step->record.state != STEP_FAILED))
        (void) step_fail(step, &turn->report);
    else
        step_progress(step, "%s", turn->report.text);
}

static Usec pause_before_next_turn(Loop *loop, const ClusterTurn *turn) {
    Usec waited = clock_now() - loop->last_change, pause = pause_after(waited);

    loop->changes_in_a_row = turn->moved_on ? loop->changes_in_a_row + 1 : 0;
    if (turn->moved_on)
        return loop->changes_in_a_row > CHANGES_IN_A_ROW_MAX ? SECOND : 0;
    if (!turn->ready)
        return step_pause(loop->step, pause);
    if (loop->cluster->view.wants_roster || turn_is_busy(&loop->turn))
        return SECOND;

    /* With nothing amiss there is nothing to wait for, so it settles sooner. */
    return MAX(turn->whole ? pause_after(5 * waited) : pause, MEMBER_PAUSE);
}

/* The roster cannot prove every loss, and a member would otherwise be "still working" for ever. */
static void watch_for_lasting_outage(Loop *loop, const ClusterTurn *turn) {
    Usec timeout = loop->step->config->node.timeout;
    Error cause;

    if (turn->ready || !loop->last_ready)
        loop->last_ready = clock_now();
    if (loop->step->record.state == STEP_FAILED || clock_now() - loop->last_ready < timeout)
        return;
    error_write(&cause, false, "not ready for %s: %s%s", duration_text(timeout).text, turn->report.text,
                loop->cluster->facts.can_restore ? ". If the cluster is lost for good, run: muster restore"
                                                 : "");
    (void) step_fail(loop->step, &cause);
}

static ClusterTurn take_turn(Loop *loop) {
    Step *step = loop->step;
    Cluster *cluster = loop->cluster;
    const char *earlier_reason = cluster->leave_reason;
    Departure *departure = &loop->watchdog->departure;
    ClusterTurn turn;

    if (fresh_start_take(step)) {
        loop->last_ready = clock_now();
        loop->reprieve = clock_now() + step->config->node.timeout;
    }
    health_begin_look(loop->health);
    cluster->leave_reason = departure_reason(departure, step, cluster->engine->fleet, loop->is_new);
    cluster->under_notice = departure->noticed_at != 0;
    turn_read_requests(&loop->turn, cluster);
    cluster_turn(cluster, &turn);
    if (watchdog_end_look(loop->watchdog, cluster))
        return (ClusterTurn){ .moved_on = true };
    if (loop->watchdog->given_up && turn.ready) {
        turn.ready = turn.whole = false;
        error_write(&turn.report, false, "the roster says that this node's cluster was given up");
    }
    if (turn.whole && cluster->view.alarm)
        turn.whole = error_set(&turn.concern, false, "%s refuses writes under the alarm %s; %s",
                               cluster->facts.engine, cluster->view.alarm, cluster->view.alarm_remedy);
    if (!turn.moved_on)
        turn.moved_on =
            turn_tend(&loop->turn, cluster, step->record.state == STEP_FAILED ? step->record.detail : NULL);
    if (!turn.moved_on)
        turn.moved_on = rotation_tend(&loop->rotation, cluster);
    health_set(loop->health, cluster->view.running, turn.ready);
    if (is_sealed_member(&cluster->facts))
        health_set_member(loop->health);
    bool saving = snapshots_tend(&loop->snapshots, cluster, &turn);
    departure_answer_cloud(departure, step, cluster->engine->fleet, turn.may_go && !saving);
    vitals_tend(&loop->vitals, cluster, turn.moved_on);
    loop->inherited =
        cluster->facts.data == DATA_FOREIGN || (loop->inherited && cluster->facts.data != DATA_NONE);
    loop->is_new |= !loop->was_ready && !loop->inherited && cluster->facts.data != DATA_UNKNOWN &&
                    (cluster->facts.data == DATA_NONE || cluster->facts.phase != PHASE_SEALED);

    ClusterStatus status = describe(loop, &turn);
    if (status.snapshot_problem)
        status.health = MIN(status.health, HEALTH_DEGRADED);
    publish_metrics(loop->health, &status);
    if (step_set_facts(step, cluster_status_to_json(&status)) || turn.moved_on ||
        cluster->leave_reason != earlier_reason)
        loop->last_change = clock_now();
    report(loop, &turn, status.concern);

    loop->was_ready |= turn.ready;
    if (!loop->was_ready && step_overdue(step) && clock_left(loop->reprieve) == 0)
        (void) step_time_out(step);
    if (loop->was_ready)
        watch_for_lasting_outage(loop, &turn);
    return turn;
}

static Engine *await_engine(Step *step, NodeHost *node_host) {
    Backoff backoff = { .first = 50 * MSEC, .longest = 2 * SECOND };

    for (;;) {
        Engine *engine = NULL;
        Error err = { 0 };
        if (node_host_engine(node_host, &engine, &err) >= 0 &&
            engine->ops->service->check_machine(engine, &err) >= 0)
            return engine;

        (void) fresh_start_take(step);
        if (err.permanent)
            (void) step_fail(step, &err);
        else
            step_progress(step, "%s", err.text);
        if (step_overdue(step))
            (void) step_time_out(step);
        clock_sleep(step_pause(step, backoff_next(&backoff)));
    }
}

/* Stays only if there is a health port to serve. */
static int run_without_cluster(Step *step, Health *health) {
    health_set(health, true, true);
    int status = step_succeed(step, NO_CLUSTER_DETAIL);
    if (health)
        for (;;)
            (void) pause();
    return status;
}

static int check_configuration(void *context, Error *err) {
    Loop *loop = context;

    return reconfigure_check(loop->step, loop->cluster->engine, &loop->present, err);
}

static int apply_configuration(void *context, Error *err) {
    Loop *loop = context;

    int r = reconfigure_apply(loop->step, &loop->present, err);
    loop->outdated |= r > 0;
    return r;
}

/* Returns when a restart has brought another configuration. */
static void run_loop(Step *step, Health *health, bool was_ready) {
    auto_fd int watch = records_watch(step->paths.runtime);
    auto_node_host NodeHost *node_host = node_host_new(step->config, &step->node, &step->paths, step);
    auto_cluster Cluster *cluster = cluster_new(await_engine(step, node_host));
    Loop loop = { .step = step,
                  .cluster = cluster,
                  .health = health,
                  .watchdog = watchdog_new(step, cluster->engine, health),
                  .is_new = cluster_status_from_json(step->record.facts).is_new,
                  .was_ready = was_ready };
    Error err;

    loop.turn = (Turn){ check_configuration, apply_configuration, &loop };

    /* Without quorum the first turn is slow, and /live must not fail meanwhile. */
    Host *host = cluster->engine->host;
    if (health)
        health_set(health, host->ops->running(host, cluster->engine->ops->service->unit, &err) > 0, false);

    /* An operator may have repaired the data. If not, the next two starts show the damage again. */
    damage_forget(cluster->engine->host);
    while (!loop.outdated) {
        watchdog_begin_turn(loop.watchdog);
        ClusterTurn turn = take_turn(&loop);
        watchdog_end_turn(loop.watchdog);
        cluster_rest(loop.cluster);
        Usec pause = departure_fit_pause(&loop.watchdog->departure, cluster->engine->fleet,
                                         pause_before_next_turn(&loop, &turn));
        records_wait(watch, MIN(MIN(pause, step->config->cluster.watch_every), vitals_period(step->config)));
    }
    watchdog_stop(loop.watchdog);
    child_stop(&loop.snapshots.job);
    sources_clear(&loop.present);
}

int cluster_step(Step *step) {
    auto_health Health *health = NULL;
    Error err;

    if (health_start(step, &health, &err) < 0)
        return step_fail(step, &err);
    publish_metrics(health, NULL);
    if (!step->config->cluster.type)
        return run_without_cluster(step, health);

    /* The unit is up as soon as the loop runs; muster-joined.service is what waits for membership. */
    (void) sd_notify(0, "READY=1");

    for (bool was_ready = step->record.state == STEP_DONE;; was_ready = true) {
        run_loop(step, health, was_ready);
        if (step_load(step, false, &err) < 0)
            return step_fail(step, &err);
    }
}

/* Only the agent knows that the engine keeps ending, or that somebody has stopped it on purpose. */
static bool start_has_failed(const Paths *paths, const ClusterDecision *decision, Error *why) {
    auto_record StepRecord record = { 0 };

    record_read(paths->runtime, "cluster", &record);
    error_write(why, record.state == STEP_FAILED, "%s", record.detail);
    return strstr(record.detail, decision->reason) && !str_eq(record.detail, decision->reason);
}

static void plan_turn(Cluster *cluster, json_object *rows) {
    const Voter *holder = roster_find_turn(cluster->roster);
    const char *name = cluster->facts.name;
    Turn turn = { 0 };

    turn_read_requests(&turn, cluster);
    TurnDecision decision = turn_consider(&turn, cluster, NULL);
    if (decision.action != TURN_REST)
        plan_add(rows, "turn", name, turn_action_name(decision.action), decision.reason);
    else if (holder) {
        STR_FORMAT(decision.reason, TURN_IS_HELD, holder->node, turn_purpose_name(holder->turn.held));
        plan_add(rows, "turn", name, turn_action_name(TURN_REST), decision.reason);
    }
}

void cluster_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows) {
    if (!config->cluster.type)
        return;

    auto_node_host NodeHost *node_host = node_host_new(config, node, paths, NULL);
    Engine *engine = NULL;
    Error err = { 0 };
    if (node_host_engine(node_host, &engine, &err) < 0 ||
        engine->ops->service->check_machine(engine, &err) < 0) {
        plan_add(rows, "cluster", config->cluster.name, err.permanent ? "refuse" : "wait", err.text);
        return;
    }

    auto_cluster Cluster *cluster = cluster_new(engine);
    if (leave_is_ordered(paths, node->id))
        cluster->leave_reason = "muster leave was run";
    ClusterDecision decision = cluster_consider(cluster);
    if (!config->cluster.store && cluster->facts.data == DATA_NONE && decision.action == ACTION_WAIT &&
        access(str_after(engine->rosters->name, "file://"), F_OK) < 0 && errno == ENOENT)
        plan_add(rows, "cluster", config->cluster.name, "found", "this lone node has no cluster yet");
    else if (decision.action == ACTION_START && start_has_failed(paths, &decision, &err))
        plan_add(rows, "cluster", config->cluster.name, err.permanent ? "refuse" : "wait", err.text);
    else
        plan_add(rows, "cluster", config->cluster.name, cluster_action_name(decision.action, &cluster->facts),
                 decision.reason);
    plan_turn(cluster, rows);
}
