#include "cluster/claim_data.h"

#include "cluster/act.h"
#include "cluster/answer.h"
#include "cluster/decide/decision.h"
#include "cluster/observe.h"

static bool is_on_its_way_out(const Voter *entry) {
    return entry && entry->state >= VOTER_LEAVING;
}

int claim_data_check(Cluster *cluster, Error *err) {
    const ClusterFacts *facts = &cluster->facts;

    cluster_observe(cluster, true);
    if (facts->data != DATA_MOVED && facts->data != DATA_COPIED)
        return error_permanent(err, -ESTALE, "the data has changed meanwhile; see muster status");
    if (!str_eq(cluster->stamp.name, facts->name))
        return error_permanent(err, -EEXIST, "the data here belongs to cluster %s, not %s",
                               cluster->stamp.name, facts->name);
    if (!is_voter(facts))
        return error_permanent(err, -EPERM,
                               "a worker needs no old data, and joins as itself; see muster status");
    if (facts->fate >= FATE_GIVEN_UP)
        return error_permanent(err, -EEXIST,
                               "an operator has given this data's cluster up; see muster status");
    if (rival_cluster(facts))
        return error_permanent(err, -EEXIST, "%s", refuse_rival_cluster(facts).reason);

    /* A lone node's own store is made only by the agent. */
    if (facts->roster == ROSTER_UNKNOWN && cluster->engine->config->cluster.store)
        return error_set(err, -EIO, "%s", cluster->cache.problem.text);
    if (facts->entry_member == NAMES_OLD_MEMBER)
        return error_permanent(
            err, -EEXIST,
            "the roster has this node as another member; remove that one first, with muster remove");

    (void) cluster_answer(cluster, ACTION_ASK_OLD_MEMBER);
    if (facts->old_member == HEARD_IN_CLUSTER || facts->old_member == HEARD_UNCLEAR)
        return error_permanent(err, -EBUSY, "this is a copy of a member that may be running: %s",
                               cluster->asked.text);
    if (facts->rebinding == REBINDING_BARRED && cluster_answer(cluster, ACTION_ASK_OLD_PEERS) &&
        facts->old_peers == OLD_PEERS_QUORUM &&
        is_on_its_way_out(roster_find_member(cluster->roster, cluster->data.member_id)))
        return error_permanent(err, -EEXIST,
                               "the cluster is removing member %s, so this node joins as a new one",
                               cluster->data.member_id);
    return 0;
}

int claim_data(Cluster *cluster, Error *err) {
    int r = claim_data_check(cluster, err);
    if (r < 0)
        return r;

    /* A removal that is still unfinished lacks quorum, and so needs this very member: it is called off. */
    if (cluster->facts.data_has_entry) {
        if (cluster->facts.entry != ENTRY_NONE && cluster->facts.entry_member == NAMES_NO_MEMBER)
            roster_drop(cluster->roster, roster_find_node(cluster->roster, cluster->engine->node_id));
        Voter *entry = roster_find_member(cluster->roster, cluster->data.member_id);
        cluster_describe_self(cluster, entry, is_on_its_way_out(entry) ? VOTER_JOINING : entry->state);
        if ((r = cluster->engine->rosters->ops->swap(cluster->engine->rosters, cluster->roster, err)) ==
            STORE_CONFLICT)
            return error_set(err, -EAGAIN, "the roster keeps changing");
    }
    return r < 0 ? r : cluster_write_stamp(cluster, cluster->stamp, err);
}
