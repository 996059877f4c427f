#include "cli/cluster_session.h"

#include "base/log.h"
#include "base/memory.h"
#include "cli/output.h"
#include "cluster/cluster.h"
#include "cluster/observe.h"
#include "cluster/operator.h"
#include "cluster/storeless/storeless.h"
#include "engine/peers.h"
#include "engine/secrets.h"
#include "pki/trust.h"
#include "roster/secrets.h"
#include "store/store.h"

static int open_engine(ClusterSession *session, Error *err) {
    Context *context = &session->context;

    /* User data may yet bring one. */
    if (!context->config->cluster.type && record_state(context->paths.runtime, "config") == STEP_WORKING)
        return error_set(err, -EAGAIN, CONFIG_IS_UNREAD);
    if (!context->config->cluster.type)
        return error_permanent(err, -ENOENT, "no [Cluster] is configured on this machine");

    session->node_host = node_host_new(context->config, &context->node, &context->paths, NULL);
    int r = node_host_engine(session->node_host, &session->engine, err);
    if (r >= 0)
        session->rosters = session->engine->rosters;
    return r;
}

static int open_store(ClusterSession *session, const char *url, Error *err) {
    Store *store = NULL;

    int r = store_open(url, session->context.config, &session->context.node, &store, err);
    if (r >= 0) {
        session->of_option = roster_source_of(store);
        session->rosters = &session->of_option;
    }
    return r;
}

int session_open(ClusterSession *session, const Options *options) {
    Context *context = &session->context;
    Error err = { 0 };

    if (context_load_config(context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = context_identify(context, &err);
    if (r >= 0)
        r = options->store ? open_store(session, options->store, &err) : open_engine(session, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

static int check_name(const ClusterSession *session, Error *err) {
    const char *name = session->context.config->cluster.name;

    if (session->engine && !str_eq(session->roster->name, name))
        return error_set(err, -EEXIST, "%s holds cluster %s, not %s", session->rosters->name,
                         session->roster->name, name);
    return 0;
}

int session_read_roster(ClusterSession *session, Error *err) {
    roster_free(TAKE(session->roster));

    int r = session->rosters->ops->read(session->rosters, &session->roster, err);
    if (r == STORE_ABSENT || (r == STORE_FOUND && session->roster->phase == FORGOTTEN))
        return error_set(err, -ENOENT, "%s holds no cluster", session->rosters->name);
    return r < 0 ? r : check_name(session, err);
}

static int read_stored_secrets(ClusterSession *session, json_object **ret, Error *err) {
    int r = session_read_roster(session, err);
    if (r >= 0 && session->roster->phase != FORMED)
        return error_set(err, -EAGAIN, "cluster %s is still being founded; try again once it is ready",
                         session->roster->name);
    return r < 0
               ? r
               : secrets_require(session->rosters, session->roster->generation, SECRETS_OF_VOTERS, ret, err);
}

int session_read_secrets(ClusterSession *session, json_object **ret, Error *err) {
    auto_free char *path = session->engine ? engine_secrets_path(session->engine) : NULL;
    auto_json json_object *stored = NULL;

    int r = path ? json_read_file(path, ret, err) : -ENOENT;
    if (r == -ENOENT)
        return read_stored_secrets(session, ret, err);
    if (r >= 0)
        r = json_check_format(*ret, SECRETS_FORMAT, path, err);
    if (r >= 0 && trust_stage(*ret) != TRUST_SETTLED && read_stored_secrets(session, &stored, err) >= 0 &&
        secrets_are_newer(stored, *ret)) {
        json_object_put(*ret);
        *ret = TAKE(stored);
    }
    return r;
}

Roster *session_recall_roster(Engine *engine) {
    auto_cluster Cluster *here = cluster_new(engine);
    const Stamp *stamp = &here->stamp;

    DataFact data = cluster_observe_data(here);
    if (data < DATA_OWN || !stamp->sealed || !str_eq(stamp->name, engine->config->cluster.name))
        return NULL;
    roster_cache_learn(&here->cache, engine, stamp->cluster_id);
    if (roster_names(here->cache.known, stamp->cluster_id))
        return TAKE(here->cache.known);

    Roster *roster = roster_new(engine->ops->type, stamp->name, stamp->generation, NULL);
    roster->phase = FORMED;
    STR_COPY(roster->cluster_id, stamp->cluster_id);
    return roster;
}

int session_read_previous(ClusterSession *session, Error *err) {
    Engine *engine = session->engine;

    roster_free(TAKE(session->roster));
    if (engine && cluster_is_storeless(engine->config))
        return storeless_recall(session->rosters, &session->roster, err);

    auto_roster Roster *own = engine ? session_recall_roster(engine) : NULL;
    int r = operator_read_previous(session->rosters->store, own, &session->roster, err);
    session->roster_is_stand_in = r > 0;
    return r < 0 || !session->roster || session->roster->phase == FORGOTTEN ? r : check_name(session, err);
}

static bool is_proven_terminated(const Engine *engine, const Voter *voter) {
    Vm vm = { 0 };

    STR_COPY(vm.id, voter->node);
    return engine->site[0] && str_eq(voter->site, engine->site) &&
           engine->fleet->ops->look_up(engine->fleet, &(Vms){ &vm, 1 }, &(Error){ 0 }) >= 0 &&
           vm.state == VM_TERMINATED;
}

/* Also notes each other voter that may be running. */
static bool majority_runs(ClusterSession *session, const Roster *formed) {
    const Engine *engine = session->engine;
    size_t voters = 0, running = 0;

    FOR_EACH (voter, &formed->voters) {
        if (!voter->member_id[0])
            continue;
        PeerAnswer answer = operator_probe(voter);
        voters++;

        /* One that has moved runs where the others cannot find it. */
        running += answer == PEER_IN_CLUSTER && !voter->moved;
        if (answer != PEER_NO_CLUSTER && !endpoint_equal(&voter->endpoint, &engine->self) &&
            !is_proven_terminated(engine, voter))
            strlist_addf(&session->unproven, "%s at %s", voter->node, voter->endpoint.address);
    }

    /* Without a store, the roster may not show yet that this node has stopped being the only voter. */
    return running > voters / 2 && (running > 1 || !cluster_is_storeless(engine->config));
}

int session_check_lost(ClusterSession *session, Error *err) {
    Engine *engine = session->engine;
    auto_members Members members = { 0 };

    if (!str_eq(engine->config->cluster.role, "voter"))
        return error_permanent(err, -EPERM, "a worker never founds; run this on a voter");

    int r = session_read_previous(session, err);
    if (r < 0)
        return r;

    const Roster *roster = session->roster, *formed = roster && roster->phase == FORMED ? roster : NULL;
    strlist_clear(&session->unproven);
    if (engine->ops->membership->members(engine, formed, &members, err) >= 0 ||
        (formed && majority_runs(session, formed)))
        return error_permanent(err, -EEXIST,
                               "a majority of cluster %s is running, so it is not lost; see muster members",
                               engine->config->cluster.name);

    /* Without a store, nothing could tell such a peer that its cluster has been given up. With one that has
     * lost its roster, the voters that have been asked may not be today's. */
    bool storeless = cluster_is_storeless(engine->config);
    PeerAnswer peers = storeless || !formed || session->roster_is_stand_in
                           ? peers_ask(engine, &(PeerMemory){ 0 }, err)
                           : PEER_NO_CLUSTER;
    if (peers == PEER_IN_CLUSTER || (storeless && peers != PEER_NO_CLUSTER))
        return error_set(err, -EEXIST,
                         "a peer may be in a cluster (%s); stop its %s, or take it out of Peers=", err->text,
                         engine->ops->type);
    if (peers != PEER_NO_CLUSTER)
        strlist_addf(&session->unproven, "among Peers= (%s)", err->text);
    return 0;
}

void session_warn_of_unproven(const ClusterSession *session) {
    FOR_EACH (voter, &session->unproven)
        log_warning(
            "voter %s may still be running. It stops when it reads the store; if it cannot, switch it off",
            *voter);
}

void session_clear(ClusterSession *session) {
    roster_free(session->roster);
    strlist_clear(&session->unproven);
    if (session->of_option.store)
        store_close(session->of_option.store);
    node_host_free(session->node_host);
    context_clear(&session->context);
}
