#include "cluster/storeless/derive.h"

#include "base/encoding.h"
#include "cluster/storeless/blank.h"
#include "cluster/storeless/bundle.h"
#include "cluster/storeless/entries.h"

#define HOW_TO_GET_SECRETS                                                                                   \
    "run muster secrets export on a member, and give its output to muster secrets import or as the "         \
    "credential " BUNDLE_CREDENTIAL

static Viewpoint viewpoint(const Engine *engine, const Recollection *memory, const Sightings *peers) {
    return (Viewpoint){ engine->node_id, memory->data.member_id, &engine->self, peers };
}

static bool holds_data_of(const Recollection *memory, const char *cluster_id) {
    return memory->data.present && str_eq(memory->data.cluster_id, cluster_id);
}

static bool lists_others(const Engine *engine, const Roster *roster) {
    FOR_EACH (voter, &roster->voters)
        if (voter->member_id[0] && !str_eq(voter->node, engine->node_id))
            return true;
    return false;
}

void recollection_turn_to(const Engine *engine, Recollection *memory, const char *cluster_id) {
    const ClusterConfig *config = &engine->config->cluster;

    if (memory->roster && memory->roster->phase == FORMED && str_eq(memory->roster->cluster_id, cluster_id))
        return;

    /* A generation is made of letters and digits alone. */
    auto_free char *generation = str_only(cluster_id, LETTERS DIGITS)
                                     ? str_dup(cluster_id)
                                     : sha256_hex(cluster_id, strlen(cluster_id));
    Roster *roster = roster_new(config->type, config->name, generation, NULL);
    if (memory->roster) {
        roster->revision = memory->roster->revision;
        roster->version = TAKE(memory->roster->version);
    }
    roster->phase = FORMED;
    STR_COPY(roster->cluster_id, cluster_id);
    roster_free(memory->roster);
    memory->roster = roster;
}

static bool confirm_by_quorum(Engine *engine, Recollection *memory, const Sightings *peers) {
    const Viewpoint from = viewpoint(engine, memory, peers);
    auto_members Members members = { 0 };

    if (engine->ops->membership->members(engine, memory->roster, &members, &(Error){ 0 }) < 0)
        return false;
    entries_from_members(memory->roster, &members, &from);
    return true;
}

/* The known cluster if a peer shows it, or if none shows any; else the one that they all show. */
static int choose_cluster(const Sightings *peers, const char *known, const char **ret, Error *err) {
    const PeerView *first = NULL, *second = NULL;

    *ret = known;
    FOR_EACH (peer, peers) {
        if (!peer->view.cluster_id[0])
            continue;
        if (str_eq(peer->view.cluster_id, known))
            return 0;
        first = first ?: &peer->view;
        if (!str_eq(first->cluster_id, peer->view.cluster_id))
            second = &peer->view;
    }
    if (second)
        return error_set(err, -EEXIST, "Peers= shows two clusters: %s, and %s", first->detail,
                         second->detail);
    if (first)
        *ret = first->cluster_id;
    return 0;
}

static int consider_founding(const Engine *engine, Recollection *memory, const Sightings *peers, Error *err) {
    const ClusterConfig *config = &engine->config->cluster;
    const Sighting *doubt = sightings_find_doubt(peers, "");

    if (doubt && doubt->view.answer != PEER_SILENT && memory->lacks_secrets)
        return error_set(err, -ENOKEY, "this node lacks the cluster's secrets; " HOW_TO_GET_SECRETS " (%s)",
                         doubt->view.detail);
    if (doubt)
        return error_set(err, -EAGAIN, "no peer shows a cluster, but one may have it: %s",
                         doubt->view.detail);
    memory->is_blank = !memory->data.present && str_eq(config->role, "voter");
    if (!config->founder)
        return error_set(err, -EAGAIN, "no peer has a cluster; run muster found --if-absent on one voter");
    if (!is_own_address(engine, config->founder))
        return error_set(err, -EAGAIN, "no peer has a cluster, and only Founder=%s founds one",
                         config->founder);
    return blank_check_peers(engine, peers, err) ?: DERIVED_ABSENT;
}

/* Whether a rival's founding is committed cannot be seen, so a claim must give way in the end. The lower
 * address waits first, or two founders would each give way to the other. */
static const char *find_rival(const Engine *engine, Recollection *memory, const Sightings *peers) {
    Usec now = engine->host->clock.now(&engine->host->clock), since = memory->rival_since ?: now;

    memory->rival_since = 0;
    FOR_EACH (peer, peers) {
        const char *cluster_id = peer->view.cluster_id;
        if (!cluster_id[0] || holds_data_of(memory, cluster_id) ||
            roster_supersedes(memory->roster, cluster_id))
            continue;
        memory->rival_since = since;
        if (strcmp(peer->endpoint.address, engine->self.address) < 0 ||
            now - since >= engine->config->cluster.takeover_after)
            return cluster_id;
    }
    return NULL;
}

static int follow_peers(Engine *engine, Recollection *memory, const Sightings *peers, const char *cluster_id,
                        Error *err) {
    const Viewpoint from = viewpoint(engine, memory, peers);
    bool holds_it = holds_data_of(memory, cluster_id);

    recollection_turn_to(engine, memory, cluster_id);
    entries_from_sightings(memory->roster, &from);
    if (!memory->data.present && memory->lacks_secrets)
        return error_set(err, -ENOKEY, "this node lacks the secrets of cluster %s; " HOW_TO_GET_SECRETS,
                         cluster_id);
    if (!holds_it && !lists_others(engine, memory->roster))
        return error_set(
            err, -EAGAIN,
            "this node knows of cluster %s, but no peer shows it; if it is lost, run muster found",
            cluster_id);

    /* The voters do the removing there, by what they see, and would never tell this node. */
    Voter *mine = roster_find_node(memory->roster, engine->node_id);
    if (mine && mine->state == VOTER_REMOVING && engine->ops->membership->protocol == JOIN_BY_PROMOTION)
        roster_drop(memory->roster, mine);
    return (holds_it || !memory->data.present) && confirm_by_quorum(engine, memory, peers) ? DERIVED_CONFIRMED
                                                                                           : DERIVED_GUESSED;
}

int derive_roster(Engine *engine, Recollection *memory, Error *err) {
    bool claimed = recollection_is_claim(memory);
    bool member = !claimed && holds_data_of(memory, memory->cluster_id);
    auto_sightings Sightings peers = { 0 };
    const char *cluster_id = NULL;

    int r = sightings_list(engine, &peers, err);
    if (r < 0 && !member)
        return r;

    /* A member in company needs no probes, each of which may take seconds. */
    if (member) {
        recollection_turn_to(engine, memory, memory->cluster_id);
        if (confirm_by_quorum(engine, memory, &peers) && lists_others(engine, memory->roster))
            return DERIVED_CONFIRMED;
    }

    sightings_probe(engine, &peers);
    if (claimed && !(cluster_id = find_rival(engine, memory, &peers)))
        return DERIVED_GUESSED;
    if (!claimed && (r = choose_cluster(&peers, memory->cluster_id, &cluster_id, err)) < 0)
        return r;
    return cluster_id[0] ? follow_peers(engine, memory, &peers, cluster_id, err)
                         : consider_founding(engine, memory, &peers, err);
}

int derive_check_sole_cluster(Engine *engine, const char *cluster_id, Error *err) {
    auto_sightings Sightings peers = { 0 };

    int r = sightings_list(engine, &peers, err);
    if (r < 0)
        return r;

    /* With no roster behind them, a peer that is switched off may be the one that has the cluster. */
    if (peers.left_out[0])
        return error_set(err, -EAGAIN, "without a store, every peer must answer, but %s", peers.left_out);
    sightings_probe(engine, &peers);

    const Sighting *doubt = sightings_find_doubt(&peers, cluster_id);
    return doubt ? error_set(err, -EAGAIN, "a peer may be in another cluster: %s", doubt->view.detail) : 0;
}
