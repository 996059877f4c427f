/* What a roster entry says about the turn: the right, of one voter at a time, to be out of service.
 * It lies in the holder's entry, so it lasts through a reboot and ends with the holder's removal. */
#pragma once

#include "base/macro.h"

typedef enum {
    TURN_NONE,
    TURN_MAINTENANCE,
    TURN_RESTART,
    TURN_DEFRAGMENT
} TurnPurpose;

/* Of `muster restart --all`. Nobody restarts before all have accepted. */
typedef enum {
    ORDER_NONE,
    ORDER_GIVEN,
    ORDER_ACCEPTED,
    ORDER_FAILED
} RestartOrder;

typedef struct TurnEntry {
    bool takes_part; /* false while its node runs muster 0.1.0 */
    TurnPurpose held;
    RestartOrder order;
} TurnEntry;

#define TURN_IS_HELD "node %s holds the turn, for %s"
#define TAKES_NO_TURNS "voter %s runs muster 0.1.0, which does not take turns; upgrade muster there first"

static inline const char *turn_purpose_name(TurnPurpose purpose) {
    return (const char *[]){ NULL, "maintenance", "restart", "defragmentation" }[purpose];
}
