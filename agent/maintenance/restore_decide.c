#include "maintenance/restore_decide.h"

#include <inttypes.h>

RestoreMove restore_decide(const RestoreFacts *facts, Error *why) {
    if (facts->wish == WISH_NAMED)
        return RESTORE_FROM_NAMED;

    /* The old data may be set aside by now, and a second run must not fall back on an older snapshot. */
    if (facts->under_way)
        return RESTORE_LET_RUN;
    if (!facts->has_data && facts->wish == WISH_OWN_DATA)
        return error_permanent(why, RESTORE_REFUSE,
                               "this node has no member's data; use muster restore latest");
    if (!facts->has_data)
        return RESTORE_FROM_LATEST;
    if (!facts->data_copied)
        return RESTORE_COPY_DATA;

    /* A survivor may have been cut off for a long time before the others were lost. */
    return facts->wish == WISH_BEST && facts->snapshot_revision > facts->data_revision
               ? RESTORE_FROM_NEWER_SNAPSHOT
               : RESTORE_FROM_DATA;
}

SurvivorVerdict restore_weigh_survivors(const RestoreFacts *facts, uint64_t revision, Error *why) {
    const Survivor *best = NULL, *silent = NULL;

    FOR_EACH (survivor, facts->survivors) {
        if (survivor->revision > (best ? best->revision : revision))
            best = survivor;
        if (survivor->revision == 0)
            silent = survivor;
    }
    if (best)
        error_write(why, true,
                    "node %s has newer data, at revision %" PRIu64 " against %" PRIu64
                    "; run muster restore there",
                    best->node, best->revision, revision);
    else if (silent)
        error_write(why, true,
                    "node %s still runs, and may have newer data; muster restore there tells its revision",
                    silent->node);
    else
        return SURVIVORS_BEHIND;

    /* Two survivors that cannot ask each other would each send the operator to the other. */
    return facts->wish == WISH_BEST && (best || !facts->has_data) ? SURVIVOR_PREFERRED : SURVIVOR_PASSED_OVER;
}
