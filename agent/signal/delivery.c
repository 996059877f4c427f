#include "signal/delivery.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "signal/signal.h"

/* How long a receiver that is out of order may put off the end of a failed VM. */
#define RECEIVER_PATIENCE (30 * SECOND)

/* A throttled worker may be one of a thousand, and tries again at a random moment within this time. */
#define CROWD_SPREAD (20 * SECOND)

Delivery delivery_open(const Config *config, const Node *node) {
    Delivery delivery = { 0 };

    FOR_EACH (signal, &config->signals) {
        Sender sender = { 0 };
        Error reported_by_config_step;

        if (sender_open(signal, config, node, &sender, &reported_by_config_step) < 0)
            continue;
        *APPEND(&delivery) = (Recipient){
            .sender = sender,
            .label = signal_label(signal),
            .backoff = { .first = 100 * MSEC, .longest = 20 * SECOND },
        };
    }
    return delivery;
}

void delivery_clear(Delivery *delivery) {
    FOR_EACH (recipient, delivery) {
        sender_close(&recipient->sender);
        free(recipient->label);
    }
    free(delivery->items);
    *delivery = (Delivery){ 0 };
}

Usec delivery_hold_failure(Delivery *delivery, Usec failed_at) {
    Usec last = 0;

    FOR_EACH (recipient, delivery) {
        Usec delay = recipient->sender.signal->failure_delay;
        if (clock_left(failed_at + delay) == 0)
            continue;
        recipient->due = failed_at + delay;
        error_write(&recipient->error, false, "held back by FailureDelay=%s", duration_text(delay).text);
        last = MAX(last, recipient->due);
    }
    return last;
}

static bool is_served(const Recipient *recipient, const Verdict *verdict) {
    return strlist_has(&verdict->delivered, recipient->sender.signal->name);
}

static void try_recipient(Recipient *recipient, Verdict *verdict, const char *state_directory) {
    Sender *sender = &recipient->sender;
    Error err;

    recipient->first_try = recipient->first_try ?: clock_now();
    int r = sender->ops->send(sender, verdict, &recipient->error);
    if (r < 0) {
        bool in_crowd = r == -EBUSY && str_eq(sender->config->cluster.role, "worker");
        Usec pause = backoff_next(&recipient->backoff);
        recipient->due = recipient->error.permanent
                             ? FOREVER
                             : clock_now() + MAX(pause, in_crowd ? random_u64() % CROWD_SPREAD : 0);
        return;
    }

    /* Losing this write costs a repeat of the same verdict, which is no reason to hold up the others. */
    strlist_add(&verdict->delivered, sender->signal->name);
    if (state_directory && verdict_save(state_directory, verdict, &err) < 0)
        log_warning("%s may get the verdict again: %s", recipient->label, err.text);
    auto_free char *news = verdict_describe(verdict, "sent", recipient->label);
    log_event(LOG_INFO, EVENT_SIGNAL_SENT, "%s", news);
}

/* Until when `first` keeps `second` from having the verdict. */
static Usec precedence(const Recipient *first, const Recipient *second, const Verdict *verdict) {
    bool first_admits = first->sender.ops->weight == SIGNAL_ADMITS;
    SignalWeight weight = second->sender.ops->weight;

    if (is_served(first, verdict))
        return 0;
    if (verdict->success)
        return first_admits && weight == SIGNAL_COUNTS ? FOREVER : 0;
    if (first_admits || weight != SIGNAL_ADMITS || first->due == FOREVER)
        return 0;
    return first->first_try
               ? first->first_try + MIN(RECEIVER_PATIENCE, first->sender.config->node.timeout / 2)
               : FOREVER;
}

static Usec turn_of(const Delivery *delivery, Recipient *recipient, const Verdict *verdict) {
    Usec turn = recipient->due;

    FOR_EACH (other, delivery) {
        Usec until = precedence(other, recipient, verdict);
        if (until > turn && clock_left(until) > 0) {
            error_write(&recipient->error, false, "it comes after %s", other->label);
            turn = until;
        }
    }
    return turn;
}

Usec delivery_try(Delivery *delivery, Verdict *verdict, const char *state_directory) {
    Usec next = FOREVER;

    FOR_EACH (recipient, delivery)
        if (!is_served(recipient, verdict) && clock_left(turn_of(delivery, recipient, verdict)) == 0)
            try_recipient(recipient, verdict, state_directory);
    FOR_EACH (recipient, delivery) {
        Usec turn = is_served(recipient, verdict) ? FOREVER : turn_of(delivery, recipient, verdict);
        next = MIN(next, turn);
    }
    return next;
}

bool delivery_may_repeat(const Delivery *delivery) {
    FOR_EACH (recipient, delivery)
        if (recipient->sender.ops->asks_again)
            return true;
    return false;
}

int delivery_poll(Delivery *delivery, StrList *satisfied, Error *err) {
    int asking = 0;

    FOR_EACH (recipient, delivery) {
        Sender *sender = &recipient->sender;
        int r = sender->ops->asks_again ? sender->ops->asks_again(sender, err) : 0;
        if (r < 0)
            return error_wrap(err, r, "%s", recipient->label);
        if (r == 0)
            strlist_add(satisfied, sender->signal->name);
        else
            backoff_reset(&recipient->backoff);
        asking += r;
    }
    return asking;
}

char *delivery_problems(const Delivery *delivery, const Verdict *verdict) {
    auto_strlist StrList problems = { 0 };

    FOR_EACH (recipient, delivery)
        if (!is_served(recipient, verdict))
            strlist_addf(&problems, "%s: %s", recipient->label, recipient->error.text);
    return problems.count > 0 ? strlist_join(&problems, "; ") : NULL;
}

char *delivery_labels(const Delivery *delivery) {
    auto_strlist StrList labels = { 0 };

    FOR_EACH (recipient, delivery)
        strlist_add(&labels, recipient->label);
    return strlist_join(&labels, ", ");
}
