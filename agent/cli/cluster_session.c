#include "cli/cluster_session.h"

#include "cli/output.h"
#include "cluster/operator.h"
#include "cluster/storeless/storeless.h"
#include "engine/peers.h"
#include "store/store.h"

static int open_engine(ClusterSession *session, Error *err) {
    Context *context = &session->context;

    if (!context->config->cluster.type)
        return error_permanent(err, -ENOENT, "no [Cluster] is configured on this machine");

    session->node_host = node_host_new(context->config, &context->node, &context->paths, NULL);
    int r = node_host_engine(session->node_host, &session->engine, err);
    if (r >= 0)
        session->store = session->engine->store;
    return r;
}

int session_open(ClusterSession *session, const Options *options) {
    Context *context = &session->context;
    Error err = { 0 };

    if (context_load_config(context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = context_identify(context, &err);
    if (r >= 0)
        r = options->store
                ? store_open(options->store, context->config, &context->node, &session->store, &err)
                : open_engine(session, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

int session_read_roster(ClusterSession *session, Error *err) {
    roster_free(TAKE(session->roster));

    int r = roster_read(session->store, &session->roster, err);
    if (r == STORE_ABSENT || (r == STORE_FOUND && session->roster->forgotten))
        return error_set(err, -ENOENT, "%s holds no cluster", session->store->url);
    if (r == STORE_FOUND && session->engine &&
        !str_eq(session->roster->name, session->context.config->cluster.name))
        return error_set(err, -EEXIST, "%s holds cluster %s, not %s", session->store->url,
                         session->roster->name, session->context.config->cluster.name);
    return r;
}

int session_check_lost(ClusterSession *session, Error *err) {
    Engine *engine = session->engine;
    auto_members Members members = { 0 };

    if (!str_eq(engine->config->cluster.role, "voter"))
        return error_permanent(err, -EPERM, "a worker never founds; run this on a voter");

    bool storeless = cluster_is_storeless(engine->config);
    int r = storeless ? storeless_recall(session->store, &session->roster, err)
                      : session_read_roster(session, err);
    if (r < 0 && r != -ENOENT)
        return r;

    const Roster *formed = session->roster && session->roster->formed ? session->roster : NULL;
    size_t voters = 0, running = 0;
    if (formed)
        FOR_EACH (voter, &formed->voters) {
            voters += voter->member_id[0] != '\0';

            /* One that has moved runs where the others cannot find it. */
            running += voter->member_id[0] && !voter->moved && operator_sees_running(voter);
        }

    /* Without a store, the roster may not show yet that this node has stopped being the only voter. */
    bool majority_runs = running > voters / 2 && (running > 1 || !storeless);
    if (engine->ops->membership->members(engine, formed, &members, err) >= 0 || majority_runs)
        return error_permanent(err, -EEXIST,
                               "a majority of cluster %s is running, so it is not lost; see muster members",
                               engine->config->cluster.name);

    /* Nothing could tell such a peer that its cluster has been given up. */
    if (storeless && peers_ask(engine, &(PeerMemory){ 0 }, err) != PEER_NO_CLUSTER)
        return error_set(err, -EEXIST,
                         "a peer may be in a cluster (%s); stop its %s, or take it out of Peers=", err->text,
                         engine->ops->type);
    return 0;
}

void session_clear(ClusterSession *session) {
    roster_free(session->roster);
    if (session->store && !session->engine)
        store_close(session->store);
    node_host_free(session->node_host);
    context_clear(&session->context);
}
