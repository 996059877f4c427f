#include "base/backoff.h"

#include "base/random.h"

Usec backoff_next(Backoff *backoff) {
    Usec grown = backoff->current + backoff->current / 2;

    backoff->current = MIN(MAX(grown, backoff->first), backoff->longest);
    return backoff->current - random_u64() % (backoff->current / 2 + 1);
}

void backoff_reset(Backoff *backoff) {
    backoff->current = 0;
}

bool backoff_sleep(Backoff *backoff, Usec deadline) {
    Usec left = clock_left(deadline), pause = backoff_next(backoff);

    if (left == 0)
        return false;
    clock_sleep(MIN(pause, left));
    return true;
}
