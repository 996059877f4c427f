#include "cluster/act.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "cluster/rebuild.h"
#include "engine/backups.h"
#include "roster/secrets.h"
#include "store/store.h"

static const char *data_directory(const Cluster *cluster) {
    return cluster->engine->ops->service->data_directory(cluster->engine->config);
}

static uint64_t draw(const Cluster *cluster) {
    Clock *clock = &cluster->engine->host->clock;

    return clock->random(clock);
}

static Voter *own_entry(const Cluster *cluster) {
    return roster_find_node(cluster->roster, cluster->engine->node_id);
}

/* A conflict counts as a change too: someone else moved, so look again. */
static int swap_roster(Cluster *cluster, const Roster *roster, Error *err) {
    int r = roster_write(cluster->engine->store, roster, err);

    /* The copy in memory has been edited and may not have been stored. */
    roster_free(TAKE(cluster->roster));
    cluster->roster_fact = ROSTER_UNKNOWN;
    if (r >= 0)
        cluster->next_roster_read = 0;
    return r < 0 ? r : 1;
}

static void describe_self(const Cluster *cluster, Voter *voter, VoterState state) {
    const Engine *engine = cluster->engine;
    bool readdressed = voter->member_id[0] && !endpoint_equal(&voter->endpoint, &engine->self);

    STR_COPY(voter->node, engine->node_id);
    STR_COPY(voter->member_id, cluster->data.member_id);
    STR_COPY(voter->site, engine->site);
    voter->endpoint = engine->self;
    voter->state = state;
    voter->moved = (voter->moved || readdressed) && cluster->view.standing != STANDING_MEMBER;
    voter->data_lost = false;
}

static int claim(Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    const ClusterConfig *config = &engine->config->cluster;

    if (!cluster->store_proven) {
        int r = store_prove(engine->store, engine->node_id, err);
        cluster->store_proven = r >= 0;
        return r < 0 ? r : 1;
    }

    auto_free char *generation = str_printf("%016" PRIx64 "%016" PRIx64, draw(cluster), draw(cluster));
    auto_roster Roster *roster = roster_new(config->type, config->name, generation, cluster->roster);
    Voter *founder = APPEND(&roster->voters);
    describe_self(cluster, founder, VOTER_JOINING);
    founder->member_id[0] = '\0';

    int r = backup_settings(engine).restore_from ? engine->ops->backups->stage_configured(engine, roster, err)
                                                 : 0;
    if (r >= 0 && roster_keeps_secrets(roster, cluster->roster))
        r = secrets_carry_over(engine->store, cluster->roster->generation, generation, err);
    if (r < 0)
        return r;
    return swap_roster(cluster, roster, err);
}

/* Whatever `stamp` says, it now says so for this node and this volume. */
static int write_stamp(Cluster *cluster, Stamp stamp, Error *err) {
    STR_COPY(stamp.name, cluster->engine->config->cluster.name);
    STR_COPY(stamp.node, cluster->engine->node_id);
    STR_COPY(stamp.volume, cluster->volume);

    int r = stamp_write(cluster->engine->host, data_directory(cluster), &stamp, err);
    return r < 0 ? r : 1;
}

static Stamp stamp_from_roster(const Cluster *cluster) {
    Stamp stamp = { 0 };

    STR_COPY(stamp.generation, cluster->roster->generation);
    STR_COPY(stamp.cluster_id, cluster->roster->cluster_id);
    return stamp;
}

static int prepare(Cluster *cluster, Error *err) {
    int r = cluster->engine->ops->secrets->prepare(cluster->engine, cluster->roster, err);

    return r < 0 ? r : write_stamp(cluster, stamp_from_roster(cluster), err);
}

static int seal(Cluster *cluster, Error *err) {
    Stamp stamp = stamp_from_roster(cluster);
    bool founded = !cluster->stamp.cluster_id[0];

    stamp.sealed = true;
    STR_COPY(stamp.member_id, cluster->data.member_id);
    int r = write_stamp(cluster, stamp, err);
    if (r >= 0)
        log_event(LOG_NOTICE, founded ? EVENT_CLUSTER_FOUNDED : EVENT_CLUSTER_JOINED,
                  "%s %s cluster %s (id %s) as member %s", founded ? "founded" : "joined",
                  cluster->facts.engine, cluster->facts.name, stamp.cluster_id, stamp.member_id);
    return r;
}

/* The commit point: nobody joins before this swap, and it is conditional on the claim. */
static int commit(Cluster *cluster, Error *err) {
    Roster *roster = cluster->roster;

    int r = cluster->engine->ops->secrets->publish(cluster->engine, roster->generation, err);
    if (r < 0)
        return r;
    roster->formed = true;
    STR_COPY(roster->cluster_id, cluster->data.cluster_id);
    describe_self(cluster, &roster->voters.items[0], VOTER_MEMBER);
    return swap_roster(cluster, roster, err);
}

static int record(Cluster *cluster, Error *err) {
    Roster *roster = cluster->roster;
    Voter *mine = own_entry(cluster) ?: roster_find_member(roster, cluster->data.member_id);
    bool member =
        cluster->data.present && (cluster->stamp.sealed || cluster->view.standing == STANDING_MEMBER);

    describe_self(cluster, mine ?: APPEND(&roster->voters), member ? VOTER_MEMBER : VOTER_JOINING);
    return swap_roster(cluster, roster, err);
}

/* The roster first, since its swap lets only one of two claimants have the member. */
static int rebind(Cluster *cluster, Error *err) {
    Roster *roster = cluster->roster;
    Voter *entry = roster_find_member(roster, cluster->data.member_id);

    if (entry && str_eq(entry->node, cluster->engine->node_id))
        return write_stamp(cluster, cluster->stamp, err);

    /* It may have been removed. Joiners that cannot ask a quorum would count its entry towards a loss. */
    bool counts = cluster->stamp.sealed && !cluster->facts.only_voters_govern;
    VoterState state = entry ? entry->state : counts ? VOTER_MEMBER : VOTER_JOINING;
    describe_self(cluster, entry ?: APPEND(&roster->voters), state);
    return swap_roster(cluster, roster, err);
}

static int recreate_roster(Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    const Stamp *stamp = &cluster->stamp;

    int r = engine->ops->secrets->publish(engine, stamp->generation, err);
    if (r < 0)
        return r;

    auto_roster Roster *roster =
        roster_new(engine->ops->type, stamp->name, stamp->generation, cluster->roster);
    roster->supersedes[0] = '\0'; /* the claim that this replaces may have given this very cluster up */
    roster->formed = true;
    STR_COPY(roster->cluster_id, stamp->cluster_id);
    describe_self(cluster, APPEND(&roster->voters), VOTER_MEMBER);
    log_event(
        LOG_WARNING, EVENT_ROSTER_RECREATED,
        "the roster of cluster %s was missing from %s, and is being written again; find out what deleted it",
        stamp->name, engine->store->url);
    cluster->rebuilding = true;
    return swap_roster(cluster, roster, err);
}

/* It is over only once a roster that has been read back leaves nobody to enter. */
static int enter_others(Cluster *cluster, Error *err) {
    size_t before = cluster->roster->voters.count;

    int r = rebuild_add_voters(cluster, err);
    if (r < 0 && !err->permanent)
        return r;
    cluster->rebuilding = cluster->roster->voters.count > before;
    return cluster->rebuilding ? swap_roster(cluster, cluster->roster, err) : 1;
}

int cluster_set_aside(Cluster *cluster, const char *reason, Error *err) {
    auto_free char *home = stamp_directory(data_directory(cluster));
    auto_free char *destination = str_printf(
        "%s/set-aside/%s-%04" PRIx64, home, date_text(time(NULL), DATE_COMPACT).text, draw(cluster) & 0xffff);

    int r = cluster->engine->ops->service->set_aside(cluster->engine, destination, err);
    if (r < 0)
        return r;
    log_event(LOG_WARNING, EVENT_DATA_SET_ASIDE, "moved the data of cluster %s to %s, since %s",
              cluster->data.cluster_id, destination, reason);
    return 1;
}

static int set_aside(Cluster *cluster, const ClusterDecision *decision, Error *err) {
    Engine *engine = cluster->engine;

    int r = decision->as_removed && engine->ops->membership->stop_removed
                ? engine->ops->membership->stop_removed(engine, cluster->roster, err)
                : 0;
    return r < 0 ? r : cluster_set_aside(cluster, decision->reason, err);
}

/* An entry for a learner that has none, so that it goes the way of every other. */
static Voter *enter_stray_learner(Cluster *cluster, const char *member_id) {
    Voter *entry = APPEND(&cluster->roster->voters);

    STR_FORMAT(entry->node, "learner-%s", member_id);
    STR_COPY(entry->member_id, member_id);
    entry->endpoint = cluster->engine->self;
    FOR_EACH (member, &cluster->members)
        if (str_eq(member->id, member_id) && member->endpoint.address[0])
            entry->endpoint = member->endpoint;
    entry->data_lost = true;
    return entry;
}

/* Irrevocable: whoever reads the mark may finish the removal. */
static int retire(Cluster *cluster, const ClusterDecision *decision, Error *err) {
    const OtherNode *other = decision->subject;
    Voter *voter = !other                       ? own_entry(cluster)
                   : other->entry == ENTRY_NONE ? enter_stray_learner(cluster, other->member_id)
                                                : roster_find_node(cluster->roster, other->node);

    /* A node retires its own entry only when that member will not run again. */
    voter->data_lost |= !other;
    voter->state = VOTER_REMOVING;

    /* Until this node is ready, its step logs every decision. */
    if (other && cluster_is_ready(&cluster->facts))
        log_event(LOG_NOTICE, NULL, "%s", decision->reason);
    return swap_roster(cluster, cluster->roster, err);
}

static int prune(Cluster *cluster, const ClusterDecision *decision, Error *err) {
    Voter worker = { 0 };

    STR_COPY(worker.node, decision->subject->node);
    STR_COPY(worker.member_id, decision->subject->member_id);
    int r = cluster->engine->ops->membership->remove(cluster->engine, cluster->roster, &worker, err);
    if (r < 0)
        return r;
    log_event(LOG_NOTICE, EVENT_MEMBER_REMOVED, "removed worker %s, whose VM is gone", worker.node);
    return 1;
}

static int finish_removal(Cluster *cluster, Error *err) {
    Voter *voter = roster_find_state(cluster->roster, VOTER_REMOVING);

    int r = cluster->engine->ops->membership->remove(cluster->engine, cluster->roster, voter, err);
    if (r < 0)
        return error_wrap(err, r, "node %s", voter->node);
    log_event(LOG_NOTICE, EVENT_MEMBER_REMOVED, "node %s at %s is no longer in the cluster", voter->node,
              voter->endpoint.address);
    roster_drop(cluster->roster, voter);
    return swap_roster(cluster, cluster->roster, err);
}

static int changed(int result) {
    return result < 0 ? result : 1;
}

int cluster_act(Cluster *cluster, const ClusterDecision *decision, Error *err) {
    Engine *engine = cluster->engine;

    switch (decision->action) {
    case ACTION_CLAIM:
        return claim(cluster, err);
    case ACTION_PREPARE:
        return prepare(cluster, err);
    case ACTION_FOUND:
        return changed(engine->ops->membership->found(engine, cluster->roster, err));
    case ACTION_COMMIT:
        return commit(cluster, err);
    case ACTION_RECORD:
        return record(cluster, err);
    case ACTION_JOIN:
        return changed(engine->ops->membership->join(engine, cluster->roster, err));
    case ACTION_SEAL:
        return seal(cluster, err);
    case ACTION_START:
        cluster->start_tried = true;
        return changed(engine->ops->service->start(engine, err));
    case ACTION_TEND:
        return engine->ops->maintenance->tend(engine, cluster->roster, err);
    case ACTION_RESTAMP:
        /* Data that had no stamp lacks the secrets that lie beside one, too. */
        return cluster->facts.data == DATA_MOVED ? write_stamp(cluster, cluster->stamp, err)
                                                 : prepare(cluster, err);
    case ACTION_REBIND:
        return rebind(cluster, err);
    case ACTION_RECREATE_ROSTER:
        return recreate_roster(cluster, err);
    case ACTION_ENTER_OTHERS:
        return enter_others(cluster, err);
    case ACTION_SET_ASIDE:
        return set_aside(cluster, decision, err);
    case ACTION_RETIRE:
        return retire(cluster, decision, err);
    case ACTION_PRUNE:
        return prune(cluster, decision, err);
    case ACTION_DECLARE_DATA_LOST:
        own_entry(cluster)->data_lost = true;
        return swap_roster(cluster, cluster->roster, err);
    case ACTION_ANNOUNCE_LEAVING:
        own_entry(cluster)->state = VOTER_LEAVING;
        return swap_roster(cluster, cluster->roster, err);
    case ACTION_LEAVE:
        return changed(engine->ops->membership->leave(engine, cluster->roster, err));
    case ACTION_FINISH_REMOVAL:
        return finish_removal(cluster, err);
    case ACTION_WAIT:
    case ACTION_REFUSE:
    case ACTION_ASK_PEERS:
    case ACTION_ASK_HOLDER:
    case ACTION_ASK_SURVEY:
    case ACTION_STAY_OUT:
    case ACTION_STAY_AS_LAST:
        break;
    }
    return 0;
}
