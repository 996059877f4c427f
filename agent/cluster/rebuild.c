#include "cluster/rebuild.h"

#include "base/memory.h"
#include "config/value.h"

static bool lacks_entry(const Roster *roster, const Member *member) {
    return str_eq(member->role, "voter") && str_eq(member->health, "up") && name_is_valid(member->node) &&
           member->endpoint.address[0] && !roster_find_member(roster, member->id) &&
           !roster_find_node(roster, member->node);
}

static int look_up_vms(Cluster *cluster, Vms *vms, Error *err) {
    Fleet *fleet = cluster->engine->fleet;

    if (cluster_now(cluster) < cluster->next_cloud_query) {
        *err = cluster->cloud_problem;
        return -EAGAIN;
    }

    int r = fleet->ops->look_up(fleet, vms, err);
    if (r < 0) {
        cluster->next_cloud_query = cluster_now(cluster) + backoff_next(&cluster->cloud_pause);
        cluster->cloud_problem = *err;
    }
    return r;
}

static bool runs_here(const Vms *vms, const char *node) {
    FOR_EACH (vm, vms)
        if (str_eq(vm->id, node))
            return vm->state == VM_RUNNING;
    return false;
}

int rebuild_add_voters(Cluster *cluster, Error *err) {
    const char *site = cluster->engine->site;
    auto_vms Vms vms = { 0 };

    FOR_EACH (member, &cluster->members)
        if (site[0] && lacks_entry(cluster->roster, member)) {
            Vm *vm = APPEND(&vms);
            STR_COPY(vm->id, member->node);
        }

    int r = vms.count > 0 ? look_up_vms(cluster, &vms, err) : 0;
    if (r < 0)
        return r;
    FOR_EACH (member, &cluster->members) {
        if (!lacks_entry(cluster->roster, member) || (site[0] && !runs_here(&vms, member->node)))
            continue;
        Voter *entry = APPEND(&cluster->roster->voters);
        *entry = (Voter){ .endpoint = member->endpoint, .state = VOTER_MEMBER };
        STR_COPY(entry->node, member->node);
        STR_COPY(entry->member_id, member->id);
        STR_COPY(entry->site, site);
    }
    return 0;
}
