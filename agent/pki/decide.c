#include "pki/decide.h"

RotationAction rotation_decide(const RotationFacts *facts) {
    /* Every start takes up the latest stage. */
    if (!facts->running)
        return ROTATION_REST;

    /* Neither counts towards quorum. */
    if (facts->fit == FILES_REFUSED || (facts->fit == FILES_BEHIND && !facts->voter))
        return ROTATION_RESTART_NOW;
    if (!facts->voter || !facts->serving)
        return ROTATION_REST;
    if (facts->fit == FILES_BEHIND)
        return ROTATION_RESTART_IN_TURN;

    if (facts->stage == TRUST_SETTLED)
        return ROTATION_REST;
    if (facts->stage == TRUST_BOTH)
        return facts->leads && facts->finish_ordered ? ROTATION_ADVANCE : ROTATION_REST;
    if (!facts->noted)
        return ROTATION_NOTE;
    if (!facts->leads || !facts->all_noted)
        return ROTATION_REST;
    return !facts->workers_asked ? ROTATION_ASK_WORKERS
           : facts->workers_done ? ROTATION_ADVANCE
                                 : ROTATION_REST;
}
