#include <stdio.h>

#include "cli/cluster_session.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/operator.h"
#include "engine/backups.h"
#include "steps/cluster/fresh_start.h"

int found_verb(const Options *options) {
    auto_session ClusterSession session = { 0 };
    Error err = { 0 };

    if (options->if_absent)
        return found_if_absent(options);

    int status = session_open(&session, options);
    if (status != EXIT_SUCCESS)
        return status;
    if (backup_settings(session.engine).restore_from)
        return print_refusal(EXIT_FAILURE, "RestoreFrom= is set, so no empty cluster is founded; run muster "
                                           "restore, or remove that key and run muster up first");
    if (session_check_lost(&session, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    session_warn_of_unproven(&session);
    if (!confirm(
            options,
            "This node will found a new, empty cluster %s. Any member of the old one that returns will set "
            "its data aside and join it.",
            session.context.config->cluster.name))
        return EXIT_FAILURE;

    if (operator_found(session.engine, session.roster, &err) < 0 ||
        fresh_start_order(&session.context.paths, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    (void) puts("The founding is claimed for this node; muster status follows it. Any other voter that has "
                "signalled failure needs muster up.");
    return EXIT_SUCCESS;
}
