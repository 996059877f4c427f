#include "cluster/upkeep.h"

#include "base/log.h"
#include "base/memory.h"
#include "cluster/act.h"
#include "roster/mark.h"

static void warn_once(Cluster *cluster, const char *what, const Error *err) {
    if (!str_eq(err->text, cluster->upkeep_problem.text))
        log_warning("cannot keep %s up to date: %s", what, err->text);
    cluster->upkeep_problem = *err;
}

void upkeep_save_roster(Cluster *cluster) {
    Error err;

    if (cluster->facts.data == DATA_OWN && roster_cache_save(&cluster->cache, cluster->engine, &err) < 0)
        warn_once(cluster, "this node's copy of the roster", &err);
}

/* A VM that this account's listing shows is in this account, so later its absence there means something. */
static int record_accounts(Cluster *cluster, Error *err) {
    Fleet *fleet = cluster->engine->fleet;
    auto_vms Vms vms = { 0 };
    bool changed = false;

    FOR_EACH (voter, &cluster->roster->voters)
        if (fleet && fleet->account && !voter->account[0] && voter->site[0] &&
            str_eq(voter->site, cluster->engine->site)) {
            Vm *vm = APPEND(&vms);
            STR_COPY(vm->id, voter->node);
            vm->ignore_power = true;
        }

    int r = vms.count > 0 ? fleet->ops->look_up(fleet, &vms, err) : 0;
    FOR_EACH (vm, &vms)
        if (r >= 0 && vm->state != VM_UNKNOWN && vm->state != VM_ABSENT) {
            STR_COPY(roster_find_node(cluster->roster, vm->id)->account, fleet->account);
            changed = true;
        }
    return changed ? cluster_swap_roster(cluster, cluster->roster, err) : r;
}

void upkeep_run(Cluster *cluster) {
    Engine *engine = cluster->engine;
    const ClusterFacts *facts = &cluster->facts;
    RosterCache *cache = &cluster->cache;
    Error err;

    if (!is_sealed_member(facts) || cluster_now(cluster) < cluster->next_upkeep)
        return;

    /* Without the cloud's id for the disk, a change of controller would make the data look like a copy. */
    if (cluster->disk.portable[0] &&
        (!cluster->stamp.disk.portable[0] || !str_eq(cluster->stamp.disk.hardware, cluster->disk.hardware)) &&
        cluster_write_stamp(cluster, cluster->stamp, &err) < 0)
        warn_once(cluster, "the stamp", &err);
    if (!is_voter(facts) || facts->storeless || facts->fate != FATE_CURRENT || cache->failed_at)
        return;

    cluster->next_upkeep = cluster_now(cluster) + cluster_slow_watch(cluster);
    if (!cache->mark_valid || !roster_names(cache->mark, cluster->data.cluster_id)) {
        cache->mark_valid = false;
        if (mark_ensure(engine->rosters->store, cluster->roster, &err) < 0)
            warn_once(cluster, MARK_KEY, &err);
    }

    /* Without a leader they matter most, since a restore takes the CA from the store. */
    if ((facts->rank == RANK_LEADER || facts->standing != STANDING_MEMBER) &&
        engine->ops->secrets->publish(engine, cluster->roster->generation, &err) < 0 &&
        facts->standing == STANDING_MEMBER)
        warn_once(cluster, "the secrets in the store", &err);
    if (has_quorum(facts) && record_accounts(cluster, &err) < 0)
        warn_once(cluster, "the voters' cloud accounts", &err);
}
