/* Pauses that grow between tries, with jitter so that identical machines drift apart. */
#pragma once

#include "base/clock.h"

/* Start with `{ .first = ..., .longest = ... }`. */
typedef struct Backoff {
    Usec first, longest;
    Usec current;
} Backoff;

Usec backoff_next(Backoff *backoff);
void backoff_reset(Backoff *backoff);

/* Sleeps for the next pause, cut short at the deadline. False, at once, if the deadline had passed. */
bool backoff_sleep(Backoff *backoff, Usec deadline);
