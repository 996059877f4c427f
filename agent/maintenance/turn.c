#include "maintenance/turn.h"

#include "base/log.h"
#include "cluster/act.h"
#include "cluster/versions.h"

/* After so many tries the leader goes ahead, since an election costs less than a turn that never ends. */
#define HAND_OVERS_MAX 20

#define DEFRAGMENT_TIMEOUT HOUR

/* In times WatchEvery=: how long nothing is done unasked, after such work and after its failure. */
enum {
    REST_AFTER_WORK = 1,
    REST_AFTER_FAILURE = 30
};

static const char *runtime_of(const Cluster *cluster) {
    return cluster->engine->host->runtime_directory;
}

static Voter *own_entry(const Cluster *cluster) {
    return cluster->facts.entry_member == NAMES_THIS_MEMBER
               ? roster_find_node(cluster->roster, cluster->engine->node_id)
               : NULL;
}

static void rest(Turn *turn, const Cluster *cluster, unsigned factor) {
    turn->next_own_wish = cluster_now(cluster) + factor * cluster->engine->config->cluster.watch_every;
}

/* The note outlasts a crash of the agent, but not a reboot, which has restarted the engine anyway. */
static char *note_path(const Cluster *cluster) {
    return path_join(runtime_of(cluster), "turn.json");
}

static int note_work(const Cluster *cluster, bool owed, bool on_order, Error *err) {
    auto_free char *path = note_path(cluster);
    auto_json json_object *note = json_new_object();

    json_set_bool(note, "owed", owed);
    json_set_bool(note, "on_order", on_order);
    return json_write_file(path, note, 0644, WRITE_VOLATILE, err);
}

static bool work_is_owed(Turn *turn, const Cluster *cluster) {
    auto_free char *path = note_path(cluster);
    auto_json json_object *note = NULL;

    (void) json_read_file(path, &note, &(Error){ 0 });
    turn->on_order = json_get_bool(note, "on_order");
    return json_get_bool(note, "owed");
}

void turn_read_requests(Turn *turn, Cluster *cluster) {
    uint64_t last_maintenance = turn->maintenance.id, last_restart = turn->restart.id;

    turn->maintenance = request_read(runtime_of(cluster), TURN_MAINTENANCE);
    turn->restart = request_read(runtime_of(cluster), TURN_RESTART);

    /* A refusal is final, so it must not rest on a roster that is older than the request. */
    if ((turn->maintenance.state == REQUEST_WAITING && turn->maintenance.id != last_maintenance) ||
        (turn->restart.state == REQUEST_WAITING && turn->restart.id != last_restart))
        roster_cache_expire(&cluster->cache);
    if (turn->eager || turn->maintenance.state == REQUEST_WAITING || turn->restart.state == REQUEST_WAITING)
        roster_cache_doubt(&cluster->cache);
}

TurnDecision turn_consider(Turn *turn, const Cluster *cluster, const char *failure) {
    Engine *engine = cluster->engine;
    const MaintenanceOps *ops = engine->ops->maintenance;
    const Voter *mine = own_entry(cluster);
    bool is_member = is_sealed_member(&cluster->facts) && cluster->facts.standing == STANDING_MEMBER;
    Usec now = cluster_now(cluster);
    bool may_wish = is_member && now >= turn->next_own_wish;

    if (is_member || !turn->last_served)
        turn->last_served = now;
    turn->on_order = false;

    TurnFacts facts = {
        .cluster = &cluster->facts,
        .size = engine->config->cluster.size,
        .mine = mine ? mine->turn : (TurnEntry){ 0 },
        .asked_for_maintenance = turn->maintenance.kept || turn->maintenance.state == REQUEST_WAITING ||
                                 turn->maintenance.state == REQUEST_MET,
        .asked_to_restart = turn->restart.state == REQUEST_WAITING,
        .restart_need = may_wish && ops->needs_restart && cluster->roster
                            ? ops->needs_restart(engine, cluster->roster)
                            : NULL,
        .needs_defragmenting = may_wish && ops->needs_defragmenting && ops->needs_defragmenting(engine),
        .work_owed = mine && mine->turn.held && work_is_owed(turn, cluster),
        .giving_back = turn->giving_back,
        .at_work = child_is_started(&turn->job),
        .can_hand_over = ops->hand_over && turn->hand_overs < HAND_OVERS_MAX,
        .long_out_of_service = now - turn->last_served >= cluster_slow_watch(cluster),
        .failed = failure != NULL,
    };
    return turn_decide(&facts);
}

static int check_restart(Turn *turn, Cluster *cluster, bool by_operator, Error *err) {
    Engine *engine = cluster->engine;
    const MaintenanceOps *ops = engine->ops->maintenance;

    int r = ops->check_restart ? ops->check_restart(engine, err) : 0;
    if (r < 0)
        return r;
    if (by_operator)
        return turn->check_configuration(turn->context, err);
    r = engine->ops->service->check_machine(engine, err);
    return r < 0 ? r : cluster_check_version(cluster, err);
}

/* What has failed here would fail on the next voter too. */
static int fail_order(Cluster *cluster, const char *cause, Error *err) {
    Voter *mine = own_entry(cluster);

    roster_withdraw_orders(cluster->roster);
    mine->turn.order = ORDER_FAILED;
    STR_COPY(mine->order_failure, cause);
    log_warning("no other voter will be restarted: %s", cause);
    return cluster_swap_roster(cluster, cluster->roster, err);
}

/* Tells whoever wanted the restart. The engine has not been touched. */
static int refuse_restart(Turn *turn, Cluster *cluster, bool on_order, const Error *cause, Error *err) {
    if (turn->restart.state == REQUEST_WAITING)
        return request_answer(runtime_of(cluster), &turn->restart, REQUEST_REFUSED, cause->text, err) ?: 1;

    int r = note_work(cluster, false, false, err);
    if (r < 0 || on_order)
        return r < 0 ? r : fail_order(cluster, cause->text, err);
    rest(turn, cluster, FOLLOWER_WATCH_FACTOR);
    *err = *cause;
    return -EAGAIN;
}

static int answer_order(Turn *turn, Cluster *cluster, Error *err) {
    Error cause;

    if (check_restart(turn, cluster, true, &cause) < 0)
        return fail_order(cluster, cause.text, err);
    own_entry(cluster)->turn.order = ORDER_ACCEPTED;
    return cluster_swap_roster(cluster, cluster->roster, err);
}

/* The swap fails if anyone has taken the turn, or begun to leave, since before the others were seen up. */
static int take(Turn *turn, Cluster *cluster, TurnPurpose purpose, Error *err) {
    Voter *mine = own_entry(cluster);
    bool asked = purpose == TURN_RESTART && turn->restart.state == REQUEST_WAITING;
    bool on_order = purpose == TURN_RESTART && !asked && mine->turn.order == ORDER_ACCEPTED;
    Error cause;

    if (purpose == TURN_RESTART && check_restart(turn, cluster, asked || on_order, &cause) < 0)
        return refuse_restart(turn, cluster, on_order, &cause, err);

    const MaintenanceOps *ops = cluster->engine->ops->maintenance;
    int r = ops->check_stand_in ? ops->check_stand_in(cluster->engine, cluster->roster, err) : 0;
    if (r >= 0)
        r = note_work(cluster, !asked, on_order, err);
    if (r < 0)
        return r;
    turn->hand_overs = 0;
    turn->giving_back = false;
    mine->turn.held = purpose;
    if (on_order)
        mine->turn.order = ORDER_NONE;
    return cluster_swap_roster(cluster, cluster->roster, err);
}

static int give_back(Turn *turn, Cluster *cluster, Error *err) {
    Voter *mine = own_entry(cluster);

    mine->turn.held = TURN_NONE;
    if (turn->on_order && mine->turn.order == ORDER_NONE)
        mine->turn.order = ORDER_ACCEPTED;

    int r = cluster_swap_roster(cluster, cluster->roster, err);
    turn->giving_back = r < 0;
    return r;
}

/* The cluster loop starts it again. A crash half-way costs a second restart, in the same turn. */
static int restart(Turn *turn, Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    bool asked = turn->restart.state == REQUEST_WAITING, by_operator = asked || turn->on_order;
    Error cause;

    if (check_restart(turn, cluster, by_operator, &cause) < 0)
        return refuse_restart(turn, cluster, turn->on_order, &cause, err);

    int r = (engine->ops->maintenance->restart ?: engine->ops->service->stop)(engine, err);
    if (r >= 0 && by_operator)
        r = turn->apply_configuration(turn->context, err);
    if (r >= 0)
        r = note_work(cluster, false, false, err);
    if (r >= 0 && asked)
        r = request_answer(runtime_of(cluster), &turn->restart, REQUEST_BEGUN, turn->decision.reason, err);
    rest(turn, cluster, REST_AFTER_WORK);
    return r < 0 ? r : 1;
}

static int defragment_in_child(void *argument, UNUSED uint64_t *ret_value, Error *err) {
    const Engine *agents = argument;
    Engine *engine = agents->ops->open(agents);

    int r = engine->ops->maintenance->defragment(engine, err);
    engine->ops->close(engine);
    return r;
}

static int defragment(Turn *turn, Cluster *cluster, Error *err) {
    return child_start(&turn->job, defragment_in_child, cluster->engine, DEFRAGMENT_TIMEOUT, err);
}

/* True if it has just ended, which outdates what was seen of the engine. */
static bool collect_job(Turn *turn, const Cluster *cluster) {
    Error err = { 0 };

    if (!child_is_started(&turn->job) || !child_has_ended(&turn->job))
        return false;

    int r = child_finish(&turn->job, NULL, NULL, &err);
    if (r < 0)
        log_warning("cannot defragment %s: %s", cluster->facts.engine, err.text);

    /* Only now, since etcd goes on defragmenting if this process dies. */
    (void) note_work(cluster, false, false, &err);
    rest(turn, cluster, r < 0 ? REST_AFTER_FAILURE : REST_AFTER_WORK);
    return true;
}

static int act(Turn *turn, Cluster *cluster, const char *failure, Error *err) {
    Engine *engine = cluster->engine;

    switch (turn->decision.action) {
    case TURN_ENROL:
        own_entry(cluster)->turn.takes_part = true;
        return cluster_swap_roster(cluster, cluster->roster, err);
    case TURN_ANSWER_ORDER:
        return answer_order(turn, cluster, err);
    case TURN_TAKE:
        return take(turn, cluster, turn->decision.purpose, err);
    case TURN_HAND_OVER:
        turn->hand_overs++;
        FOR_EACH (member, &cluster->members)
            if (member->role == ROLE_VOTER && member->health == MEMBER_UP && !member->leader)
                return engine->ops->maintenance->hand_over(engine, member->id, err) ?: 1;
        break;
    case TURN_DO_RESTART:
        return restart(turn, cluster, err);
    case TURN_DO_DEFRAGMENT:
        return defragment(turn, cluster, err);
    case TURN_REPORT_FAILURE:
        return fail_order(cluster, failure, err);
    case TURN_GIVE_BACK:
        return give_back(turn, cluster, err);
    case TURN_REST:
    case TURN_WAIT:
    case TURN_REFUSE:
    case TURN_GRANT:
        break;
    }
    return 0;
}

static void answer_requests(Turn *turn, const Cluster *cluster) {
    const TurnDecision *decision = &turn->decision;
    const char *runtime = runtime_of(cluster);
    RequestState state = decision->action == TURN_REFUSE ? REQUEST_REFUSED : REQUEST_WAITING;
    bool is_back =
        cluster->facts.standing == STANDING_MEMBER && !cluster->facts.is_coming_up &&
        (decision->purpose != TURN_RESTART || !own_entry(cluster) || !own_entry(cluster)->turn.held);
    Error err;

    int r =
        turn->maintenance.state == REQUEST_REFUSED && !turn->maintenance.kept
            ? 0
            : request_answer(runtime, &turn->maintenance,
                             decision->action == TURN_GRANT ? REQUEST_MET : state, decision->reason, &err);
    if (r >= 0 && turn->restart.state == REQUEST_WAITING)
        r = request_answer(runtime, &turn->restart, state, decision->reason, &err);
    else if (r >= 0 && turn->restart.state == REQUEST_BEGUN)
        r = request_answer(runtime, &turn->restart, is_back ? REQUEST_MET : REQUEST_BEGUN,
                           cluster->view.detail, &err);
    if (r < 0)
        log_warning("%s", err.text);
}

bool turn_tend(Turn *turn, Cluster *cluster, const char *failure) {
    TurnDecision *decision = &turn->decision;
    Error err = { 0 };

    /* Without the roster that the facts came from, as after a write, nothing can be decided. */
    if (collect_job(turn, cluster))
        return true;
    if (cluster->facts.entry != ENTRY_NONE && !cluster->roster)
        return false;

    TurnDecision next = turn_consider(turn, cluster, failure);
    if (next.action > TURN_ENROL && !str_eq(next.reason, decision->reason) && !turn->problem.text[0])
        log_info("%s", next.reason);
    *decision = next;
    turn->eager = own_entry(cluster) && own_entry(cluster)->turn.order == ORDER_ACCEPTED;

    int r = act(turn, cluster, failure, &err);
    if (r < 0) {
        STR_FORMAT(decision->reason, "%.300s: %.700s", next.reason, err.text);
        if (!str_eq(err.text, turn->problem.text))
            log_warning("%s", decision->reason);
    }
    STR_COPY(turn->problem.text, r < 0 ? err.text : "");
    if (r <= 0)
        answer_requests(turn, cluster);
    return r > 0;
}
