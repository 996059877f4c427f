#include "cluster/adopt.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/random.h"
#include "cluster/act.h"
#include "cluster/observe.h"
#include "cluster/operator.h"
#include "cluster/storeless/storeless.h"
#include "roster/mark.h"
#include "store/store.h"

static bool is_set_to_vote(const Engine *engine) {
    return str_eq(engine->config->cluster.role, "voter");
}

int adopt_look(Cluster *cluster, Error *err) {
    const EngineOps *ops = cluster->engine->ops;
    const char *directory = cluster_data_directory(cluster);

    switch (cluster_observe_data(cluster)) {
    case DATA_FOREIGN:
        return ops->membership->adoptable
                   ? ADOPTION_OF_RUNNING_MEMBER
                   : error_permanent(err, -EOPNOTSUPP, "muster cannot adopt a %s cluster", ops->type);
    case DATA_OWN:
        return ADOPTION_DONE;
    case DATA_MOVED:
    case DATA_COPIED:
        return ADOPTION_OF_STAMPED_DATA;
    case DATA_NONE:
        return error_permanent(err, -ENOENT,
                               "%s holds no data of %s; set DataDirectory= in [%s] to the one in use",
                               directory, ops->type, ops->keys->section);
    case DATA_INCOMPLETE:
        return error_permanent(err, -EBADMSG, "%s cannot start from the data in %s; see muster status",
                               ops->type, directory);
    case DATA_UNKNOWN:
        break;
    }
    *err = cluster->data_problem;
    return -EIO;
}

/* The agent would otherwise change the member to fit the configuration. */
static int check_listing(const Engine *engine, const Member *mine, Error *err) {
    const Endpoint *listed = &mine->endpoint, *self = &engine->self;

    if ((mine->role == ROLE_VOTER) != is_set_to_vote(engine))
        return error_permanent(err, -EINVAL, "this member is a %s, but Role= is %s", role_name(mine->role),
                               engine->config->cluster.role);
    if (is_set_to_vote(engine) &&
        (!str_eq(listed->address, self->address) || listed->peer_port != self->peer_port))
        return error_permanent(
            err, -EINVAL,
            "the cluster lists this member at %s, port %" PRIu64 ", but muster would run it at %s, "
            "port %" PRIu64 "; set Address= in [Node] and the port to match, or give the member that address",
            listed->address, listed->peer_port, self->address, self->peer_port);
    return 0;
}

static int check_member(Cluster *cluster, const Roster *known, Error *err) {
    Engine *engine = cluster->engine;
    const MembershipOps *ops = engine->ops->membership;
    auto_members Members members = { 0 };

    int r = ops->prepare_adoption ? ops->prepare_adoption(engine, known, &cluster->data, err) : 0;
    if (r < 0)
        return r;

    engine->ops->service->observe(engine, &cluster->data, NULL, &cluster->view);
    if (cluster->view.running && ops->members(engine, NULL, &members, err) >= 0)
        FOR_EACH (member, &members)
            if (str_eq(member->id, cluster->data.member_id) && (r = check_listing(engine, member, err)) < 0)
                return r;
    if (cluster->view.standing != STANDING_MEMBER)
        return error_permanent(err, -ESRCH, "only a running %s with quorum can be adopted: %s",
                               engine->config->cluster.role, cluster->view.detail);
    return 0;
}

static int check_roster(const Cluster *cluster, const Roster *roster, Error *err) {
    const Engine *engine = cluster->engine;
    const Voter *mine = roster_find_node(roster, engine->node_id);
    const char *url = engine->rosters->name;

    if (!str_eq(roster->cluster_id, cluster->data.cluster_id))
        return error_permanent(
            err, -EEXIST, "this is a member of cluster %s, but %s holds cluster %s; give each its own Store=",
            cluster->data.cluster_id, url, roster->cluster_id);
    if (!str_eq(roster->name, engine->config->cluster.name))
        return error_permanent(err, -EEXIST, "%s has this cluster as %s; correct Name=", url, roster->name);
    if (mine && !str_eq(mine->member_id, cluster->data.member_id))
        return error_permanent(err, -EEXIST,
                               "the machine at %s has this node's id, %s; give each its own Id=",
                               mine->endpoint.address, engine->node_id);
    return 0;
}

/* Leaves the roster that there is, which may be a forgotten one, or NULL. Asks no peer. */
static int read_known(const Engine *engine, Roster **ret, Error *err) {
    int r = cluster_is_storeless(engine->config)
                ? storeless_recall(engine->rosters, ret, err)
                : operator_read_previous(engine->rosters->store, NULL, ret, err);

    if (r >= 0 && *ret && (*ret)->phase == CLAIMED)
        return error_permanent(
            err, -EEXIST,
            "node %s is founding a new cluster in %s; stop it, run muster forget, and set Found=never",
            (*ret)->voters.items[0].node, engine->rosters->name);
    if (roster_names(*ret, CLUSTER_ID_UNKNOWN))
        roster_free(TAKE(*ret));
    return r;
}

/* Without a store, the peers can be asked for one only now. Otherwise a new one is not written yet. */
static int complete_roster(Cluster *cluster, Roster **roster, Error *err) {
    Engine *engine = cluster->engine;
    const ClusterConfig *config = &engine->config->cluster;

    if (cluster_is_storeless(engine->config)) {
        roster_free(TAKE(*roster));
        int r = engine->rosters->ops->read(engine->rosters, roster, err);
        if (r < 0 || *roster)
            return r < 0 ? r : check_roster(cluster, *roster, err);
    }
    if (*roster && (*roster)->phase == FORMED)
        return 0;
    if (!is_set_to_vote(engine))
        return error_permanent(err, -ENOENT, "%s holds no cluster; adopt a voter first",
                               engine->rosters->name);

    auto_free char *generation = random_token();
    auto_roster Roster *forgotten = *roster;
    *roster = roster_new(config->type, config->name, generation, forgotten);
    (*roster)->phase = FORMED;
    STR_COPY((*roster)->cluster_id, cluster->data.cluster_id);
    return engine_prove_store(engine, err);
}

static int enter(Cluster *cluster, Roster *roster, Error *err) {
    Engine *engine = cluster->engine;
    Voter *entry = roster_find_member(roster, cluster->data.member_id) ?: APPEND(&roster->voters);

    *entry = (Voter){ 0 };
    cluster_describe_self(cluster, entry, VOTER_MEMBER);

    /* The secrets first, so that whoever reads the roster can join. */
    int r = engine->ops->secrets->publish(engine, roster->generation, err);
    if (r >= 0 && (r = engine->rosters->ops->swap(engine->rosters, roster, err)) == STORE_CONFLICT)
        return error_set(err, -EAGAIN, "the roster keeps changing");
    return r < 0 || cluster_is_storeless(engine->config) ? r
                                                         : mark_ensure(engine->rosters->store, roster, err);
}

int adopt_running_member(Cluster *cluster, Error *err) {
    Engine *engine = cluster->engine;
    auto_roster Roster *roster = NULL;
    Stamp stamp = { .sealed = true };

    int r = read_known(engine, &roster, err);
    const Roster *known = roster && roster->phase == FORMED ? roster : NULL;
    if (r >= 0)
        r = check_member(cluster, known, err);
    if (r >= 0 && known)
        r = check_roster(cluster, known, err);
    if (r >= 0 && engine->ops->membership->record_adoption)
        r = engine->ops->membership->record_adoption(engine, err);
    if (r >= 0)
        r = complete_roster(cluster, &roster, err);
    if (r >= 0 && is_set_to_vote(engine))
        r = enter(cluster, roster, err);
    if (r < 0)
        return r;

    STR_COPY(stamp.generation, roster->generation);
    STR_COPY(stamp.cluster_id, cluster->data.cluster_id);
    STR_COPY(stamp.member_id, cluster->data.member_id);
    return cluster_write_stamp(cluster, stamp, err);
}
