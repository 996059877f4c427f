#include "cluster/observe.h"

#include "cluster/storeless/storeless.h"
#include "cluster/survey.h"
#include "engine/backups.h"
#include "engine/peers.h"

/* A member works without the store, so it does not press one that is down or has nothing new to say. */
#define MEMBER_REREAD_PAUSE SECOND
#define MEMBER_RETRY_PAUSE (30 * SECOND)
#define JOINER_REREAD_PAUSE (5 * SECOND)

#define STALLED_AFTER (2 * SECOND)

static int read_disk(Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    Host *host = engine->host;
    const char *directory = engine->ops->service->data_directory(engine->config);
    DiskIdentity before, after;

    /* Asked on both sides, or a volume that goes in between would read as "no data". */
    int r = host->ops->volume_of(host, directory, &before, err);
    if (r >= 0)
        r = stamp_read(host, directory, &cluster->stamp, err);
    if (r >= 0)
        r = engine->ops->service->read_data(engine, &cluster->data, err);
    if (r >= 0)
        r = host->ops->volume_of(host, directory, &after, err);
    if (r < 0)
        return r;
    if (!str_eq(before.hardware, after.hardware))
        return error_set(err, -EAGAIN, "the disk under %s has just changed", directory);

    STR_COPY(cluster->volume, after.hardware);
    return 0;
}

static DataFact stamp_provenance(const Cluster *cluster) {
    const Stamp *stamp = &cluster->stamp;

    if (!stamp->present)
        return DATA_FOREIGN;
    if (!str_eq(stamp->volume, cluster->volume))
        return DATA_COPIED;
    if (str_eq(stamp->node, cluster->engine->node_id))
        return DATA_OWN;
    return stamp->volume[0] ? DATA_MOVED : DATA_COPIED;
}

DataFact cluster_observe_data(Cluster *cluster) {
    const Stamp *stamp = &cluster->stamp;
    const EngineData *data = &cluster->data;
    const char *name = cluster->engine->config->cluster.name;

    if (read_disk(cluster, &cluster->data_problem) < 0) {
        cluster->data = (EngineData){ 0 };
        return DATA_UNKNOWN;
    }
    if (!data->present)
        return DATA_NONE;
    if (stamp->sealed &&
        (!str_eq(stamp->cluster_id, data->cluster_id) || !str_eq(stamp->member_id, data->member_id)))
        return DATA_FOREIGN;

    DataFact provenance = stamp_provenance(cluster);
    if (stamp->sealed && provenance != DATA_COPIED && !str_eq(stamp->name, name))
        return error_permanent(
            &cluster->data_problem, DATA_UNKNOWN,
            "the data here belongs to cluster %s, not %s; correct Name=, or move the data away", stamp->name,
            name);
    return provenance;
}

static RosterFact classify_roster(const Cluster *cluster) {
    const Roster *roster = cluster->roster;
    const Voter *mine = roster_find_node(roster, cluster->engine->node_id);

    if (!roster || roster->forgotten)
        return ROSTER_ABSENT;
    if (roster->formed)
        return ROSTER_FORMED;
    return mine && endpoint_equal(&mine->endpoint, &cluster->engine->self) ? ROSTER_CLAIMED_BY_ME
                                                                           : ROSTER_CLAIMED_BY_OTHER;
}

static void read_roster(Cluster *cluster, bool member) {
    Store *store = cluster->engine->store;
    const ClusterConfig *config = &cluster->engine->config->cluster;
    auto_roster Roster *roster = NULL;

    int r = roster_read(store, &roster, &cluster->roster_problem);
    if (r == STORE_FOUND && !roster->forgotten &&
        (!str_eq(roster->name, config->name) || !str_eq(roster->type, config->type)))
        r = error_permanent(&cluster->roster_problem, -EEXIST,
                            "%s holds %s cluster %s, not %s cluster %s; give each cluster its own Store=",
                            store->url, roster->type, roster->name, config->type, config->name);
    cluster->next_roster_read = cluster_now(cluster) + (r < 0 ? MEMBER_RETRY_PAUSE : MEMBER_REREAD_PAUSE);

    /* A member keeps what it last read: it still needs the addresses, and its writes are conditional. */
    if (r < 0 && member)
        return;
    cluster->roster_wanted = r < 0;
    roster_free(cluster->roster);
    cluster->roster = r == STORE_FOUND ? TAKE(roster) : NULL;
    cluster->roster_fact = r < 0 ? ROSTER_UNKNOWN : classify_roster(cluster);
}

bool cluster_roster_has_changed(const Cluster *cluster) {
    auto_roster Roster *latest = NULL;

    return cluster->roster && roster_read(cluster->engine->store, &latest, &(Error){ 0 }) == STORE_FOUND &&
           latest->revision != cluster->roster->revision;
}

static bool member_needs_roster(const Cluster *cluster) {
    const EngineView *view = &cluster->view;

    /* Only the first start goes ahead without it. */
    if (!cluster->start_tried)
        return false;
    return (cluster->roster_wanted || cluster->leave_reason || view->wants_roster ||
            view->standing != STANDING_MEMBER) &&
           cluster_now(cluster) >= cluster->next_roster_read;
}

/* A thousand may boot at once, and must leave the store to the voters. They never write, so an old roster
 * costs them only time. */
static void read_roster_as_new_worker(Cluster *cluster) {
    if (cluster_now(cluster) < cluster->next_roster_read)
        return;
    read_roster(cluster, cluster->roster_fact == ROSTER_FORMED);

    Usec pause = backoff_next(&cluster->worker_pause);
    cluster->next_roster_read =
        cluster_now(cluster) + MAX(pause, cluster->roster_fact == ROSTER_FORMED ? JOINER_REREAD_PAUSE : 0);
}

static void observe_engine_and_roster(Cluster *cluster, bool member) {
    Engine *engine = cluster->engine;

    /* Anyone else reads the roster first, so that a swap fails if it changed while the engine was asked. */
    if (!member && cluster->facts.voter)
        read_roster(cluster, false);
    else if (!member)
        read_roster_as_new_worker(cluster);
    engine->ops->service->observe(engine, &cluster->data, cluster->roster, &cluster->view);
    cluster->start_tried |= cluster->view.running;
    if (member && member_needs_roster(cluster))
        read_roster(cluster, true);
}

static void describe_entry(const Cluster *cluster, ClusterFacts *facts) {
    const Roster *roster = cluster->roster;
    const Voter *mine = roster_find_node(roster, cluster->engine->node_id);
    const Voter *of_data = roster_find_member(roster, cluster->data.member_id);

    facts->same_cluster = cluster->data.present && str_eq(roster->cluster_id, cluster->data.cluster_id);
    if (mine) {
        facts->entry = entry_fact(mine->state);
        facts->entry_has_id = mine->member_id[0] != '\0';
        facts->entry_id_matches = mine == of_data;
        facts->entry_address_matches = endpoint_equal(&mine->endpoint, &cluster->engine->self);
        facts->entry_moved = mine->moved;
        facts->entry_data_lost = mine->data_lost;
    }

    facts->rebound_elsewhere = of_data && of_data != mine && !str_eq(of_data->node, cluster->stamp.node);
    bool on_its_way_out = of_data && (of_data->state == VOTER_LEAVING || of_data->state == VOTER_REMOVING);
    facts->may_rebind = facts->voter && !on_its_way_out && (!mine || mine == of_data);
}

static bool claim_has_expired(Cluster *cluster) {
    const Roster *roster = cluster->roster;

    /* Only a node that would restore the same may take a restore over. */
    if (roster->restoring && (roster->ordered || !backup_settings(cluster->engine).restore_from))
        return false;
    if (cluster->claim_revision != roster->revision || !cluster->claim_since) {
        cluster->claim_revision = roster->revision;
        cluster->claim_since = cluster_now(cluster);
    }

    /* Doubling lets a founder that is only slow finish in the end. */
    Usec patience = cluster->engine->config->cluster.takeover_after << MIN(roster->takeovers, 10);
    return cluster_now(cluster) - cluster->claim_since >= patience;
}

static void describe_roster(Cluster *cluster, bool own_stamp) {
    const Roster *roster = cluster->roster;
    const Stamp *stamp = &cluster->stamp;
    ClusterFacts *facts = &cluster->facts;

    facts->prepared = own_stamp && !stamp->sealed && str_eq(stamp->generation, roster->generation);
    facts->superseded = cluster->data.present && roster_supersedes(roster, cluster->data.cluster_id);
    facts->replaced = cluster->data.present && roster_has_replaced(roster, cluster->data.cluster_id);
    if (roster->forgotten || roster_supersedes(roster, stamp->cluster_id))
        facts->saw_cluster = false;

    if (facts->roster == ROSTER_FORMED) {
        STR_COPY(facts->roster_cluster_id, roster->cluster_id);
        describe_entry(cluster, facts);
        survey_list_entries(cluster);
    } else if (facts->roster != ROSTER_ABSENT) {
        STR_COPY(facts->claimant, roster->voters.items[0].node);
        facts->claim_expired = claim_has_expired(cluster);
        facts->may_found |= roster->ordered && facts->roster == ROSTER_CLAIMED_BY_ME;
    }
}

/* A newcomer asks at its first refusal, since the voter that it replaces may be what is in its way. */
static bool is_stalled(const Cluster *cluster) {
    bool first_refusal = cluster->turned_away && cluster->last_survey <= cluster->last_progress;

    return (first_refusal && cluster->facts.data == DATA_NONE && !cluster->facts.only_voters_govern) ||
           cluster_now(cluster) - MAX(cluster->last_progress, cluster->last_survey) >= STALLED_AFTER;
}

void cluster_observe(Cluster *cluster) {
    Engine *engine = cluster->engine;
    const ClusterConfig *config = &engine->config->cluster;
    const Stamp *stamp = &cluster->stamp;
    ClusterFacts *facts = &cluster->facts;

    free(facts->others.items);
    *facts = (ClusterFacts){
        .voter = str_eq(config->role, "voter"),
        .may_found = str_eq(config->found, "auto"),
        .can_restore = engine->ops->backups != NULL,
        .storeless = cluster_is_storeless(engine->config),
        .only_voters_govern = engine->ops->membership->protocol == JOIN_BY_PROMOTION,
        .voters_wanted = str_eq(config->ready_when, "full") ? config->size : 0,
        .reap_after = config->reap_after,
        .prune_after = engine->ops->membership->prune_after
                           ? engine->ops->membership->prune_after(engine->config)
                           : FOREVER,
        .leave_reason = cluster->leave_reason,
        .under_notice = cluster->under_notice,
        .rebuilding = cluster->rebuilding,
        .data = cluster_observe_data(cluster),
        .engine = config->type,
        .name = config->name,
        .data_directory = engine->ops->service->data_directory(engine->config),
        .store = engine->store->url,
        .data_cluster_id = cluster->data.cluster_id,
        .stamp_node = stamp->node,
        .data_detail = cluster->data_problem.text,
        .roster_detail = cluster->roster_problem.text,
        .engine_detail = cluster->view.detail,
        .asked_detail = cluster->asked.text,
    };
    if (facts->data == DATA_UNKNOWN)
        return;

    bool own_stamp = stamp_provenance(cluster) == DATA_OWN;
    facts->sealed = stamp->sealed;
    facts->saw_cluster = own_stamp && stamp->cluster_id[0];

    observe_engine_and_roster(cluster, facts->data == DATA_OWN && facts->sealed);
    facts->running = cluster->view.running;
    facts->standing = cluster->view.standing;
    facts->voters = cluster->view.voters;
    facts->roster = cluster->roster_fact;
    facts->stalled = is_stalled(cluster);
    if (cluster->roster)
        describe_roster(cluster, own_stamp);
}

static PeerAnswer ask_holder(Cluster *cluster) {
    Engine *engine = cluster->engine;
    const Voter *entry = cluster->facts.data == DATA_MOVED
                             ? roster_find_member(cluster->roster, cluster->data.member_id)
                             : roster_find_node(cluster->roster, engine->node_id);
    PeerView peer = { 0 };

    if (!entry || endpoint_equal(&entry->endpoint, &engine->self))
        return PEER_SILENT;

    engine->ops->membership->probe(engine, &entry->endpoint, &peer);
    error_write(&cluster->asked, false, "%s", peer.detail);

    /* Its address has gone to some other member. */
    bool reused = peer.member_id[0] && entry->member_id[0] && !str_eq(peer.member_id, entry->member_id);
    return reused ? PEER_NO_CLUSTER : peer.answer;
}

bool cluster_answer(Cluster *cluster, ClusterAction question) {
    Engine *engine = cluster->engine;
    ClusterFacts *facts = &cluster->facts;

    if (question == ACTION_ASK_PEERS) {
        facts->peers = peers_ask(engine, &cluster->peers, &cluster->asked);
        facts->peers_asked = true;
    } else if (question == ACTION_ASK_HOLDER) {
        facts->holder = ask_holder(cluster);
        facts->holder_asked = true;
    } else if (question == ACTION_ASK_SURVEY)
        survey_take(cluster);
    else
        return false;
    return true;
}
