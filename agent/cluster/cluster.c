#include "cluster/cluster.h"

#include "base/memory.h"
#include "cluster/act.h"
#include "cluster/observe.h"

Cluster *cluster_new(Engine *engine) {
    Cluster *cluster = NEW(Cluster);

    cluster->engine = engine;
    cluster->roster_wanted = true;
    cluster->last_progress = cluster_now(cluster);
    cluster->cloud_pause = (Backoff){ .first = SECOND, .longest = 30 * SECOND };
    cluster->worker_pause = (Backoff){ .first = SECOND, .longest = 15 * SECOND };
    return cluster;
}

void cluster_free(Cluster *cluster) {
    if (!cluster)
        return;
    roster_free(cluster->roster);
    members_clear(&cluster->members);
    free(cluster->facts.others.items);
    free(cluster->watches.items);
    free(cluster->last_picture);
    free(cluster);
}

ClusterDecision cluster_consider(Cluster *cluster) {
    const ClusterFacts *facts = &cluster->facts;
    ClusterDecision decision;

    cluster_observe(cluster);
    do
        decision = cluster_decide(facts);
    while (cluster_answer(cluster, decision.action));

    bool hopeless = facts->data == DATA_UNKNOWN
                        ? cluster->data_problem.permanent
                        : facts->roster == ROSTER_UNKNOWN && cluster->roster_problem.permanent;
    if (decision.action == ACTION_WAIT && hopeless)
        decision.action = ACTION_REFUSE;

    /* A survey without quorum is slow, and all whom it asked may have been replaced meanwhile. */
    if (decision.action == ACTION_REFUSE && facts->surveyed && !facts->quorum &&
        cluster_roster_has_changed(cluster))
        decision = (ClusterDecision){ ACTION_WAIT, .reason = "the roster has just changed" };
    return decision;
}

void cluster_turn(Cluster *cluster, ClusterTurn *ret) {
    ClusterDecision decision = cluster_consider(cluster);
    Error err = { 0 };

    *ret = (ClusterTurn){ .ready = cluster_is_ready(&cluster->facts) };
    ret->whole = ret->ready && cluster_is_whole(&cluster->facts, &ret->concern);
    ret->may_go = decision.action == ACTION_STAY_OUT || decision.action == ACTION_STAY_AS_LAST;
    cluster->roster_wanted |= decision.action != ACTION_TEND || cluster->facts.roster != ROSTER_FORMED;

    int r = cluster_act(cluster, &decision, &err);
    cluster->turned_away = r < 0 && decision.action == ACTION_JOIN && !cluster->facts.running;
    ret->moved_on = r > 0;
    ret->troubled = r < 0;
    if (ret->moved_on || cluster->facts.standing == STANDING_MEMBER)
        cluster->last_progress = cluster_now(cluster);
    if (r < 0)
        error_write(&ret->report, err.permanent, "%s: %s", decision.reason, err.text);
    else
        error_write(&ret->report, decision.action == ACTION_REFUSE, "%s", decision.reason);
}
