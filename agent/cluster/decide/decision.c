#include "cluster/decide/decision.h"

ClusterDecision decision_to(ClusterAction action, const char *format, ...) {
    ClusterDecision decision = { .action = action };
    va_list args;

    va_start(args, format);
    str_vformat(decision.reason, sizeof(decision.reason), format, args);
    va_end(args);
    return decision;
}

ClusterDecision refusal_after(Usec grace, const char *format, ...) {
    ClusterDecision decision = { .action = ACTION_REFUSE, .grace = grace };
    va_list args;

    va_start(args, format);
    str_vformat(decision.reason, sizeof(decision.reason), format, args);
    va_end(args);
    return decision;
}

ClusterDecision set_aside_as_removed(const char *reason) {
    ClusterDecision decision = decision_to(ACTION_SET_ASIDE, "%s", reason);

    decision.as_removed = true;
    return decision;
}

ClusterDecision refuse_rival_cluster(const ClusterFacts *f) {
    return refusal_after(
        f->repair_time,
        "the data in %s belongs to cluster %s, but the roster in %s names cluster %s; the data "
        "is kept. Correct Store=, or move the data away to join the other cluster",
        f->data_directory, f->data_cluster_id, f->store, f->roster_cluster_id);
}

const char *ways_out_of_loss(const ClusterFacts *f) {
    return f->can_restore
               ? "go on from a survivor's data or a snapshot with: muster restore, or start an empty "
                 "cluster with: muster found"
               : "or start an empty cluster with: muster found";
}

const char *cluster_action_name(ClusterAction action, const ClusterFacts *f) {
    static const char *const names[] = {
        [ACTION_REFUSE] = "refuse",
        [ACTION_CLAIM] = "found",
        [ACTION_PREPARE] = "join",
        [ACTION_FOUND] = "found",
        [ACTION_COMMIT] = "found",
        [ACTION_RECORD] = "record",
        [ACTION_DECLARE_DATA_LOST] = "record",
        [ACTION_JOIN] = "join",
        [ACTION_SEAL] = "record",
        [ACTION_START] = "start",
        [ACTION_STOP] = "stop",
        [ACTION_RESTART] = "start",
        [ACTION_TAKE_TURN] = "record",
        [ACTION_TEND] = "none",
        [ACTION_RESTAMP] = "record",
        [ACTION_REBIND] = "record",
        [ACTION_REPAIR_ROSTER] = "record",
        [ACTION_SET_ASIDE] = "set-aside",
        [ACTION_RETIRE] = "remove",
        [ACTION_FINISH_REMOVAL] = "remove",
        [ACTION_PRUNE] = "remove",
        [ACTION_ANNOUNCE_LEAVING] = "leave",
        [ACTION_LEAVE] = "leave",
        [ACTION_STAY_OUT] = "none",
        [ACTION_STAY_AS_LAST] = "none",
    };

    return action == ACTION_PREPARE && f->roster != ROSTER_FORMED ? "found" : names[action] ?: "wait";
}
