#include "cluster/decide/decide.h"

#include "cluster/decide/data.h"
#include "cluster/decide/founding.h"
#include "cluster/decide/joining.h"
#include "cluster/decide/leaving.h"
#include "cluster/decide/member.h"

ClusterDecision cluster_decide(const ClusterFacts *f) {
    ClusterDecision decision;

    if (f->data == DATA_UNKNOWN)
        return decision_to(f->data_problem->permanent ? ACTION_REFUSE : ACTION_WAIT, "%s",
                           f->data_problem->text);
    if (decide_about_given_up_cluster(f, &decision))
        return decision;
    if (f->roster == ROSTER_OUTDATED)
        return decision_to(ACTION_REPAIR_ROSTER, "the roster in %s is missing, or has been rolled back",
                           f->store);
    if (decide_about_leaving(f, &decision))
        return decision;
    if (is_sealed_member(f))
        return decide_as_member(f);
    if (f->roster == ROSTER_UNKNOWN)
        return decision_to(f->roster_problem->permanent ? ACTION_REFUSE : ACTION_WAIT,
                           "waiting for the roster: %s", f->roster_problem->text);
    if (decide_about_data(f, &decision))
        return decision;
    return f->roster == ROSTER_FORMED ? decide_as_joiner(f) : decide_about_founding(f);
}
