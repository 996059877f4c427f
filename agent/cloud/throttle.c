#include "cloud/throttle.h"

#include "base/backoff.h"
#include "base/memory.h"

#define RETRY_AFTER_MAX (10 * MINUTE)

typedef struct ActionLimits {
    char *action;
    Backoff pause;
    Usec paused_until;
    Error refusal; /* the one that began the pause */
    char *denied;  /* the resource on which the action has been denied ever since `denied_at` */
    Usec denied_at;
} ActionLimits;

void throttle_clear(Throttle *throttle) {
    FOR_EACH (limits, throttle) {
        free(limits->action);
        free(limits->denied);
    }
    free(throttle->items);
}

static ActionLimits *limits_of(Throttle *throttle, const char *action) {
    FOR_EACH (limits, throttle)
        if (str_eq(limits->action, action))
            return limits;

    ActionLimits *limits = APPEND(throttle);
    *limits = (ActionLimits){ str_dup(action), { .first = throttle->first_pause, .longest = 5 * SECOND } };
    return limits;
}

int throttle_admit(Throttle *throttle, const char *action, Error *err) {
    const ActionLimits *limits = limits_of(throttle, action);

    return clock_left(limits->paused_until) > 0 ? error_set(err, -EBUSY, "%s", limits->refusal.text) : 0;
}

Usec throttle_retry_after(const HttpReply *reply) {
    const char *text = http_reply_header(reply, "Retry-After");
    uint64_t seconds = 0;

    return text && str_to_u64(text, &seconds) ? MIN(seconds, RETRY_AFTER_MAX / SECOND) * SECOND : 0;
}

int throttle_record(Throttle *throttle, const char *action, const char *resource, const HttpReply *reply,
                    CallOutcome outcome, Error *err) {
    ActionLimits *limits = limits_of(throttle, action);
    Usec asked = reply->status >= 400 ? throttle_retry_after(reply) : 0;
    bool denied = outcome == CALL_DENIED;

    if (denied != str_eq(limits->denied, resource)) {
        str_replace(&limits->denied, denied ? resource : NULL);
        limits->denied_at = clock_now();
    }
    if (asked || outcome == CALL_THROTTLED) {
        error_write(err, false, "%s; the cloud has asked for a pause", err->text);
        limits->refusal = *err;
        limits->paused_until = clock_now() + (asked ?: backoff_next(&limits->pause));
    } else
        backoff_reset(&limits->pause);
    if (outcome == CALL_SUCCESS)
        return 0;

    err->permanent =
        denied ? clock_now() - limits->denied_at >= throttle->denial_patience : outcome == CALL_INVALID;
    return denied ? -EACCES : outcome == CALL_THROTTLED ? -EBUSY : -EREMOTE;
}
