#include "cli/cluster_session.h"

#include "cli/output.h"
#include "cluster/operator.h"
#include "cluster/storeless/storeless.h"
#include "engine/peers.h"
#include "store/store.h"

static int open_engine(Care *care, Error *err) {
    Context *context = &care->context;

    if (!context->config->cluster.type)
        return error_fatal(err, -ENOENT, "no [Cluster] is configured on this machine");

    care->machinery = machinery_new(context->config, &context->node, &context->paths, NULL);
    int r = machinery_engine(care->machinery, &care->engine, err);
    if (r >= 0)
        care->store = care->engine->store;
    return r;
}

int care_open(Care *care, const Options *options) {
    Context *context = &care->context;
    Error err = { 0 };

    if (context_load_config(context, options->config, &err) < 0)
        return print_config_failure(&err);

    int r = context_identify(context, &err);
    if (r >= 0)
        r = options->store ? store_open(options->store, context->config, &context->node, &care->store, &err)
                           : open_engine(care, &err);
    return r < 0 ? print_failure(&err, EXIT_FAILURE) : EXIT_SUCCESS;
}

int care_read_roster(Care *care, Error *err) {
    roster_free(TAKE(care->roster));

    int r = roster_read(care->store, &care->roster, err);
    if (r == STORE_ABSENT || (r == STORE_FOUND && care->roster->forgotten))
        return error_set(err, -ENOENT, "%s holds no cluster", care->store->url);
    if (r == STORE_FOUND && care->engine && !str_eq(care->roster->name, care->context.config->cluster.name))
        return error_set(err, -EEXIST, "%s holds cluster %s, not %s", care->store->url, care->roster->name,
                         care->context.config->cluster.name);
    return r;
}

int care_check_lost(Care *care, Error *err) {
    Engine *engine = care->engine;
    auto_members Members members = { 0 };

    if (!str_eq(engine->config->cluster.role, "voter"))
        return error_fatal(err, -EPERM, "a worker never founds; run this on a voter");

    bool storeless = cluster_is_storeless(engine->config);
    int r = storeless ? storeless_recall(care->store, &care->roster, err) : care_read_roster(care, err);
    if (r < 0 && r != -ENOENT)
        return r;

    const Roster *formed = care->roster && care->roster->formed ? care->roster : NULL;
    size_t voters = 0, running = 0;
    if (formed)
        FOR_EACH (voter, &formed->voters) {
            voters += voter->member_id[0] != '\0';

            /* One that has moved runs where the others cannot find it. */
            running += voter->member_id[0] && !voter->moved && operator_sees_running(voter);
        }

    /* Without a store, the roster may not show yet that this node has stopped being the only voter. */
    bool majority_runs = running > voters / 2 && (running > 1 || !storeless);
    if (engine->ops->members(engine, formed, &members, err) >= 0 || majority_runs)
        return error_fatal(err, -EEXIST,
                           "a majority of cluster %s is running, so it is not lost; see muster members",
                           engine->config->cluster.name);

    /* Nothing could tell such a peer that its cluster has been given up. */
    if (storeless && peers_ask(engine, &(PeerMemory){ 0 }, err) != PEER_NO_CLUSTER)
        return error_set(err, -EEXIST,
                         "a peer may be in a cluster (%s); stop its %s, or take it out of Peers=", err->text,
                         engine->ops->type);
    return 0;
}

void care_clear(Care *care) {
    roster_free(care->roster);
    if (care->store && !care->engine)
        store_close(care->store);
    machinery_free(care->machinery);
    context_clear(&care->context);
}
