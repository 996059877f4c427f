#include "cluster/cluster.h"

#include <systemd/sd-daemon.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/random.h"
#include "steps/health.h"
#include "steps/host.h"
#include "steps/steps.h"

#define SHORTEST_PAUSE (10 * MSEC)
#define LONGEST_PAUSE (5 * SECOND)

/* No true sequence of changes is this long, so pausing keeps a fault from spinning. */
enum {
    CHANGES_IN_A_ROW_MAX = 20
};

/* A wait is noticed to have ended within a twentieth of its own length. */
static Usec pause_after(Usec waited) {
    Usec pause = MIN(MAX(waited / 20, SHORTEST_PAUSE), LONGEST_PAUSE);

    return pause - random_u64() % (pause / 4);
}

static json_object *describe(const Cluster *cluster, bool ready) {
    const Engine *engine = cluster->engine;
    const ClusterConfig *config = &engine->config->cluster;
    json_object *facts = json_new_object();

    json_set_string(facts, "type", config->type);
    json_set_string(facts, "name", config->name);
    json_set_string(facts, "role", config->role);
    json_set_string(facts, "address", engine->self.address);
    json_set_string(facts, "cluster_id", cluster->data.present ? cluster->data.cluster_id : NULL);
    json_set_string(facts, "member_id", cluster->data.present ? cluster->data.member_id : NULL);
    json_set_bool(facts, "ready", ready);
    json_set_u64(facts, "voters", cluster->view.voters);
    json_set_u64(facts, "size", config->size);
    return facts;
}

static void report(Step *step, const ClusterTurn *turn, const ClusterConfig *config, Error *last_trouble) {
    if (turn->ready) {
        (void) step_succeed(step, "a %s of %s cluster %s", config->role, config->type, config->name);
        if (turn->troubled && !str_eq(last_trouble->text, turn->report.text))
            log_warning("%s", turn->report.text);
        if (turn->troubled)
            *last_trouble = turn->report;
    } else if (turn->report.permanent)
        (void) step_fail(step, &turn->report);
    else
        step_progress(step, "%s", turn->report.text);
}

static Engine *await_engine(Step *step, Machinery *machinery) {
    Backoff backoff = { .first = 50 * MSEC, .longest = 2 * SECOND };

    for (;;) {
        Engine *engine = NULL;
        Error err = { 0 };
        if (machinery_engine(machinery, &engine, &err) >= 0 && engine->ops->check_machine(engine, &err) >= 0)
            return engine;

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
    int status = step_succeed(step, "no cluster is configured");
    if (health)
        for (;;)
            (void) pause();
    return status;
}

int cluster_step(Step *step) {
    auto_health Health *health = NULL;
    Error err;

    if (health_start(step, &health, &err) < 0)
        return step_fail(step, &err);
    if (!step->config->cluster.type)
        return run_without_cluster(step, health);

    /* The unit is up as soon as the loop runs; muster-joined.service is what waits for membership. */
    (void) sd_notify(0, "READY=1");

    bool was_ready = step->record.state == STEP_DONE;
    auto_machinery Machinery *machinery = machinery_new(step->config, &step->node, &step->paths, step);
    auto_cluster Cluster *cluster = cluster_new(await_engine(step, machinery));
    Usec last_change = clock_now();
    Error last_trouble = { 0 };

    for (unsigned changes_in_a_row = 0;;) {
        ClusterTurn turn;
        cluster_turn(cluster, &turn);
        health_set(health, cluster->view.running, turn.ready);
        step_set_facts(step, describe(cluster, turn.ready));
        if (turn.moved_on || turn.ready != (step->record.state == STEP_DONE))
            last_change = clock_now();
        report(step, &turn, &step->config->cluster, &last_trouble);

        was_ready |= turn.ready;
        if (!was_ready && step_overdue(step))
            (void) step_time_out(step);

        changes_in_a_row = turn.moved_on ? changes_in_a_row + 1 : 0;
        if (changes_in_a_row > CHANGES_IN_A_ROW_MAX)
            clock_sleep(SECOND);
        else if (turn.ready && !turn.moved_on)
            clock_sleep(cluster->view.wants_roster ? SECOND
                                                   : MAX(pause_after(clock_now() - last_change), SECOND));
        else if (!turn.moved_on)
            clock_sleep(step_pause(step, pause_after(clock_now() - last_change)));
    }
}

void cluster_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows) {
    if (!config->cluster.type)
        return;

    auto_machinery Machinery *machinery = machinery_new(config, node, paths, NULL);
    Engine *engine = NULL;
    Error err = { 0 };
    if (machinery_engine(machinery, &engine, &err) < 0 || engine->ops->check_machine(engine, &err) < 0) {
        plan_add(rows, "cluster", config->cluster.name, err.permanent ? "refuse" : "wait", err.text);
        return;
    }

    auto_cluster Cluster *cluster = cluster_new(engine);
    cluster->start_tried = true;
    ClusterDecision decision = cluster_consider(cluster);
    if (!config->cluster.store && cluster->facts.data == DATA_NONE && decision.action == ACTION_WAIT &&
        access(str_after(engine->store->url, "file://"), F_OK) < 0 && errno == ENOENT)
        plan_add(rows, "cluster", config->cluster.name, "found", "this lone node has no cluster yet");
    else
        plan_add(rows, "cluster", config->cluster.name, cluster_action_name(decision.action),
                 decision.reason);
}
