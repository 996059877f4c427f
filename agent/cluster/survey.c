#include "cluster/survey.h"

#include "base/log.h"
#include "base/memory.h"

/* Most outages are restarts, which are over before it is worth asking the cloud. */
#define SUSPECT_AFTER (2 * SECOND)
#define SUSPECT_JOINER_AFTER (15 * SECOND)

static OtherNode *add_other(ClusterFacts *facts, const char *node, const char *member_id) {
    OtherNode *other = APPEND(&facts->others);

    STR_COPY(other->node, node);
    STR_COPY(other->member_id, member_id);
    return other;
}

/* An entry gets its id only once the node has data; until then its place tells. */
static bool is_member_of(const Cluster *cluster, const OtherNode *other, const Member *member) {
    const Voter *entry = roster_find_node(cluster->roster, other->node);

    if (other->member_id[0] || !entry)
        return str_eq(other->member_id, member->id);
    return member->role == ROLE_LEARNER && !roster_find_member(cluster->roster, member->id) &&
           str_eq(entry->endpoint.address, member->endpoint.address) &&
           entry->endpoint.peer_port == member->endpoint.peer_port;
}

static void note_member(Cluster *cluster, const Member *member) {
    ClusterFacts *facts = &cluster->facts;
    bool votes = member->role == ROLE_VOTER, up = member->health == MEMBER_UP;
    OtherNode *found = NULL;

    if (str_eq(member->id, cluster->data.member_id)) {
        facts->rank = !votes ? RANK_NO_VOTE : member->leader ? RANK_LEADER : RANK_VOTER;
        return;
    }
    FOR_EACH (other, &facts->others)
        if (is_member_of(cluster, other, member))
            found = other;
    if (!found && up && member->role == ROLE_WORKER)
        return;
    if (!found)
        found = add_other(facts, member->node, member->id);
    found->votes = votes;
    found->is_worker = member->role == ROLE_WORKER;
    found->presence = up ? PRESENCE_UP : member->health == MEMBER_DOWN ? PRESENCE_DOWN : PRESENCE_UNKNOWN;
}

static Watch *find_watch(const Watches *watches, const OtherNode *other) {
    FOR_EACH (watch, watches)
        if (str_eq(watch->node, other->node) && str_eq(watch->member_id, other->member_id))
            return watch;
    return NULL;
}

/* Keeps a watch on each node that is not up, and forgets the rest. */
static void renew_watches(Cluster *cluster, Usec now) {
    Watches kept = { 0 };

    FOR_EACH (other, &cluster->facts.others) {
        if (other->presence == PRESENCE_UP)
            continue;
        const Watch *old = find_watch(&cluster->watches, other);
        Watch *watch = APPEND(&kept);
        *watch = old ? *old : (Watch){ 0 };
        STR_COPY(watch->node, other->node);
        STR_COPY(watch->member_id, other->member_id);
        if (!old || watch->presence != other->presence)
            watch->since = now;
        watch->presence = other->presence;
        other->down_for = now - watch->since;
        if (!old && other->votes)
            backoff_reset(&cluster->cloud_pause);
    }
    free(cluster->watches.items);
    cluster->watches = kept;
}

/* A VM in another region or cloud would read as absent, and a node with Id= names no VM. */
static bool has_known_vm(const Cluster *cluster, const OtherNode *other) {
    const Voter *entry = other->entry == ENTRY_NONE ? NULL : roster_find_node(cluster->roster, other->node);

    return entry ? entry->site[0] && str_eq(entry->site, cluster->engine->site)
                 : other->is_worker && other->node[0];
}

static bool is_suspect(const ClusterFacts *facts, const OtherNode *other) {
    if (!has_quorum(facts))
        return other->member_id[0];
    if (other->presence == PRESENCE_UNLISTED)
        return other->down_for >= facts->reap_after;
    if (other->presence != PRESENCE_DOWN || (other->entry == ENTRY_NONE && facts->rank != RANK_LEADER))
        return false;
    if (other->entry == ENTRY_JOINING)
        return other->down_for >= SUSPECT_JOINER_AFTER;

    /* A newcomer is itself a sign that this is no restart. */
    return facts->data == DATA_NONE || other->down_for >= SUSPECT_AFTER;
}

static bool is_in_own_account(const Cluster *cluster, const Watch *watch) {
    const Voter *entry = roster_find_node(cluster->roster, watch->node);

    FOR_EACH (member, &cluster->members)
        if (!entry && str_eq(member->id, watch->member_id))
            return member->is_in_account;
    return entry && str_eq(entry->account, cluster->engine->fleet->account);
}

static void note_vm(const Cluster *cluster, Watch *watch, VmState state, Usec now) {
    /* Absence proves something only in the VM's own account. */
    if (state == VM_ABSENT && !is_in_own_account(cluster, watch))
        return;

    /* It may still run, so it counts only once a quorum has lost it. */
    if (state == VM_ENDING && has_quorum(&cluster->facts) && watch->presence == PRESENCE_DOWN)
        state = VM_TERMINATED;

    watch->absent_since = state == VM_ABSENT ? watch->absent_since ?: now : 0;
    watch->gone =
        state == VM_TERMINATED ||
        (state == VM_ABSENT && now - watch->absent_since >= cluster->engine->config->cluster.gone_after);
}

static void ask_cloud(Cluster *cluster, Usec now) {
    Fleet *fleet = cluster->engine->fleet;
    auto_vms Vms vms = { 0 };
    bool needed = false;
    Error err;

    FOR_EACH (other, &cluster->facts.others) {
        const Watch *watch = find_watch(&cluster->watches, other);
        if (watch && !watch->gone && has_known_vm(cluster, other)) {
            Vm *vm = APPEND(&vms);
            STR_COPY(vm->id, other->node);
            vm->ignore_power = true;
            needed |= is_suspect(&cluster->facts, other);
        }
    }
    if (!fleet || !needed || (now < cluster->next_cloud_query && cluster->cloud_pause.current > 0))
        return;

    cluster->next_cloud_query = now + backoff_next(&cluster->cloud_pause);
    if (fleet->ops->look_up(fleet, &vms, &err) < 0) {
        if (!str_eq(err.text, cluster->cloud_problem.text))
            log_warning("cannot tell whether an unreachable node's VM is gone: %s", err.text);
        cluster->cloud_problem = err;
        return;
    }
    FOR_EACH (vm, &vms)
        FOR_EACH (watch, &cluster->watches)
            if (str_eq(watch->node, vm->id))
                note_vm(cluster, watch, vm->state, now);
}

/* Whether the cluster shows anything that the roster in memory does not explain. */
static bool roster_may_be_stale(Cluster *cluster) {
    auto_strlist StrList marks = { 0 };
    bool unsettled = false;

    FOR_EACH (other, &cluster->facts.others) {
        if (other->entry == ENTRY_NONE && other->is_worker)
            continue;
        strlist_addf(&marks, "%s %d %d", other->member_id, other->presence, other->votes);
        unsettled |= other->entry == ENTRY_LEAVING || other->entry == ENTRY_REMOVING ||
                     (other->presence != PRESENCE_UNLISTED &&
                      (other->presence != PRESENCE_UP || !other->votes || other->entry == ENTRY_JOINING));
    }

    auto_free char *picture = strlist_join(&marks, ",");
    bool changed = !str_eq(picture, cluster->last_picture);
    str_replace(&cluster->last_picture, picture);
    return unsettled || changed;
}

void survey_take(Cluster *cluster) {
    Engine *engine = cluster->engine;
    ClusterFacts *facts = &cluster->facts;

    members_clear(&cluster->members);
    bool quorum =
        engine->ops->membership->members(engine, cluster->roster, &cluster->members, &cluster->asked) >= 0;
    facts->survey = quorum ? SURVEY_QUORUM : SURVEY_NO_QUORUM;
    if (quorum) {
        FOR_EACH (other, &facts->others)
            other->presence = PRESENCE_UNLISTED;
        FOR_EACH (member, &cluster->members)
            note_member(cluster, member);
    }

    Usec now = cluster_now(cluster);
    cluster->last_survey = now;
    renew_watches(cluster, now);
    ask_cloud(cluster, now);
    FOR_EACH (other, &facts->others) {
        const Watch *watch = find_watch(&cluster->watches, other);
        other->gone = watch && watch->gone;
    }
    if (roster_may_be_stale(cluster))
        roster_cache_doubt(&cluster->cache);
}
