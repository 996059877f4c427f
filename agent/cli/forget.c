#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/operator.h"
#include "roster/secrets.h"
#include "store/store.h"

static int check_none_running(const Roster *roster, Error *err) {
    FOR_EACH (voter, &roster->voters)
        if (operator_probe(voter) == PEER_IN_CLUSTER)
            return error_permanent(err, -EBUSY,
                                   "voter %s at %s is still running; shut every voter down first",
                                   voter->node, voter->endpoint.address);
    return 0;
}

static int find_cluster(ClusterSession *session, Error *err) {
    auto_strlist StrList secrets = { 0 };

    int r = session_read_previous(session, err);
    if (r >= 0 && !session->roster)
        r = store_list(session->rosters->store, VOTERS_SECRETS_DIRECTORY, &secrets, err);

    /* Secrets alone keep a voter from founding, and do not tell whose they were. */
    if (secrets.count > 0)
        session->roster = roster_new("unknown", "unknown", "unknown", NULL);
    if (r >= 0 && (!session->roster || session->roster->phase == FORGOTTEN))
        return error_set(err, -ENOENT, "%s holds no cluster", session->rosters->name);
    return r;
}

int forget_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;
    if (session.engine && cluster_is_storeless(session.context.config))
        return print_refusal(EXIT_FAILURE,
                             "with Store=none there is no store to forget the cluster; use muster found");
    if (find_cluster(&session, &err) < 0 || check_none_running(session.roster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(options, "%s will forget cluster %s. The next voter to boot founds a new, empty one.",
                 session.rosters->name, session.roster->name))
        return EXIT_FAILURE;

    if (operator_forget(session.rosters, session.roster, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    printf("Forgot cluster %s.\n", session.roster->name);
    return EXIT_SUCCESS;
}
