/* What a member does next about its cluster's trust. */
#pragma once

#include "pki/trust.h"

typedef struct RotationFacts {
    TrustStage stage;
    bool finish_ordered;
    TrustFit fit;
    bool voter, running;
    bool serving; /* as a member, with quorum */
    bool leads;
    bool noted;     /* the secrets say that this voter has taken up the stage */
    bool all_noted; /* and say so of every entry in the roster, which is fresh */
    bool workers_asked, workers_done;
} RotationFacts;

typedef enum {
    ROTATION_REST,
    ROTATION_RESTART_NOW,
    ROTATION_RESTART_IN_TURN,
    ROTATION_NOTE,
    ROTATION_ASK_WORKERS,
    ROTATION_ADVANCE,
} RotationAction;

RotationAction rotation_decide(const RotationFacts *facts);
