#include "signal/heartbeat.h"

#include "base/log.h"
#include "signal/delivery.h"

#define LONGEST_RETRY (10 * SECOND)

static void hold(Recipient *recipient) {
    Sender *sender = &recipient->sender;
    Usec pause = 0;
    Error err;

    if (sender->ops->hold(sender, &pause, &err) >= 0)
        backoff_reset(&recipient->backoff);
    else {
        if (!str_eq(err.text, recipient->error.text))
            log_info("cannot keep %s waiting yet: %s", recipient->label, err.text);
        recipient->error = err;
        pause = backoff_next(&recipient->backoff);
    }
    recipient->due = clock_now() + pause;
}

static int hold_for_ever(void *argument, UNUSED uint64_t *ret_value, UNUSED Error *err) {
    Delivery *delivery = argument;

    FOR_EACH (recipient, delivery) {
        recipient->backoff = (Backoff){ .first = 500 * MSEC, .longest = LONGEST_RETRY };
        recipient->due = recipient->sender.ops->hold ? 0 : FOREVER;
    }
    for (;;) {
        Usec next = FOREVER;
        FOR_EACH (recipient, delivery) {
            if (recipient->sender.ops->hold && clock_left(recipient->due) == 0)
                hold(recipient);
            next = MIN(next, recipient->due);
        }
        clock_sleep(clock_left(next));
    }
    return 0;
}

void heartbeat_start(Child *heartbeat, const Config *config, const Node *node) {
    auto_delivery Delivery delivery = delivery_open(config, node);
    bool needed = false;
    Error err;

    FOR_EACH (recipient, &delivery)
        needed |= recipient->sender.ops->hold != NULL;
    if (needed && !child_is_started(heartbeat) &&
        child_start(heartbeat, hold_for_ever, &delivery, FOREVER, &err) < 0)
        log_warning("the heartbeats: %s", err.text);
}
