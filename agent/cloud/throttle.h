/* Remembers, for each action of one API, whether the cloud has asked for a pause and how long it has denied
 * the call. Rate limits are shared by a whole account, so a pause holds however eagerly the caller repeats.
 * Nothing here sleeps. */
#pragma once

#include "io/http.h"

typedef enum {
    CALL_TRANSIENT, /* busy, broken, or not the cloud's answer at all */
    CALL_SUCCESS,
    CALL_THROTTLED,
    CALL_DENIED,  /* passes only if the role or its policy is still new */
    CALL_INVALID, /* the same request will always get this answer */
} CallOutcome;

/* Start with the first two fields. */
typedef struct Throttle {
    Usec first_pause;     /* after a throttled reply without Retry-After; it grows to 5 s */
    Usec denial_patience; /* how long a new permission can take to apply */
    struct ActionLimits *items;
    size_t count;
} Throttle;

void throttle_clear(Throttle *throttle);

/* -EBUSY while the action must not be sent. The error repeats the refusal, so that it is logged once. */
int throttle_admit(Throttle *throttle, const char *action, Error *err);

/* Records a reply, and gives the call's result: 0, -EBUSY if throttled, -EACCES if denied, else -EREMOTE.
 * Unless it is a success, `err` already describes it, and is made permanent where that is due. */
int throttle_record(Throttle *throttle, const char *action, const char *resource, const HttpReply *reply,
                    CallOutcome outcome, Error *err);

/* The pause that a reply asks for, up to 10 minutes; 0 if it asks for none. */
Usec throttle_retry_after(const HttpReply *reply);
