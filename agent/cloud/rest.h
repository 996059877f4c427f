/* Calls to an API that takes a bearer token and refuses in JSON, as Azure's and Google's do. Each makes one
 * try; the caller repeats it unless the error is permanent. */
#pragma once

#include "cloud/throttle.h"
#include "io/json.h"

typedef struct RestReply {
    HttpReply http;
    json_object *json; /* the body of a success, after rest_send_json() only */
    char code[64];     /* a refusal's: error.errors[0].reason, else error.code; or "" */
    char message[400]; /* the first line of its error.message */
    bool throttled;
    bool transient; /* it may pass, whatever its code */
} RestReply;

void rest_reply_clear(RestReply *reply);
#define auto_rest_reply CLEANUP(rest_reply_clear)

typedef struct RestDialect {
    /* Gives the caller a token and the time that it has left. A NULL token, or a NULL function, sends no
     * Authorization header. */
    int (*fetch_token)(void *context, char **ret_token, Usec *ret_lifetime, Error *err);

    /* Corrects what has been read from a refusal, where the cloud has ways of its own. May be NULL. */
    void (*interpret)(RestReply *reply);

    /* How long a new permission can take to apply. A denial is permanent once it has lasted for so long. */
    Usec denial_patience;
} RestDialect;

/* Remembers the token, connections, and for each action how it has been throttled or denied. */
typedef struct Rest Rest;

/* Does no I/O. `dialect` and `context` outlive the result. */
Rest *rest_new(const RestDialect *dialect, void *context);
void rest_free(Rest *rest);

typedef struct RestRequest {
    const char *action;   /* the permission that it takes */
    const char *resource; /* for messages */
    HttpRequest http;     /* with its limits on time and size; a proxy is always allowed */
    json_object *json;    /* if set, the body, with its Content-Type */
} RestRequest;

/* 0 for a 2xx reply. Every error names the action and the resource. A refusal is in `reply` for callers that
 * expect some, and is -EBUSY, -EACCES or -EREMOTE as in throttle.h. Otherwise there was no reply, and the
 * call may still take effect. After a 401 it is sent once more, with a new token. */
int rest_send(Rest *rest, const RestRequest *request, RestReply *reply, Error *err);

/* The same, and -EBADMSG unless the body of a success is a JSON object. */
int rest_send_json(Rest *rest, const RestRequest *request, RestReply *reply, Error *err);
