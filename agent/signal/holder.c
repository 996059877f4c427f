#include "signal/holder.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/log.h"
#include "io/process.h"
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

static void hold_for_ever(Delivery *delivery) {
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
}

void holder_start(Holder *holder, const Config *config, const Node *node) {
    auto_delivery Delivery delivery = delivery_open(config, node);
    bool needed = false;

    FOR_EACH (recipient, &delivery)
        needed |= recipient->sender.ops->hold != NULL;
    if (!needed || holder->pid > 0)
        return;

    holder->pid = process_fork();
    if (holder->pid < 0)
        log_warning("cannot start the heartbeats: %s", strerror(errno));
    if (holder->pid == 0)
        hold_for_ever(&delivery);
}

void holder_stop(Holder *holder) {
    if (holder->pid > 0) {
        (void) kill(holder->pid, SIGKILL);
        (void) TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
    }
    holder->pid = 0;
}
