#include <stdio.h>

#include "cli/care.h"
#include "cli/confirm.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "cluster/operator.h"
#include "steps/leave.h"

static int check_may_found(Care *care, Error *err) {
    Engine *engine = care->engine;
    auto_members Members members = { 0 };

    if (!str_eq(engine->config->cluster.role, "voter"))
        return error_fatal(err, -EPERM, "a worker never founds; run this on a voter");

    int r = care_read_roster(care, err);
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
    if (engine->ops->members(engine, formed, &members, err) >= 0 || running > voters / 2)
        return error_fatal(err, -EEXIST,
                           "a majority of cluster %s is running, so it is not lost; see muster members",
                           engine->config->cluster.name);
    return 0;
}

int found_verb(const Options *options) {
    auto_care Care care = { 0 };
    Error err = { 0 };

    int status = care_open(&care, options);
    if (status != EXIT_SUCCESS)
        return status;
    if (check_may_found(&care, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    if (!confirm(
            options,
            "This node will found a new, empty cluster %s. Any member of the old one that returns will set "
            "its data aside and join it.",
            care.context.config->cluster.name))
        return EXIT_FAILURE;

    if (operator_found(care.engine, care.roster, &err) < 0 || leave_cancel(&care.context.paths, &err) < 0)
        return print_failure(&err, EXIT_FAILURE);
    (void) puts("The founding is claimed for this node; muster status follows it. Any other voter that has "
                "signalled failure needs muster up.");
    return EXIT_SUCCESS;
}
