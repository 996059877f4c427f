#include "cloud/rest.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/memory.h"

/* The loops that call have other duties, so they are not kept for longer. */
#define SLEEP_MAX (5 * SECOND)
#define RETRY_AFTER_MAX (10 * MINUTE)
#define TOKEN_RECHECK (15 * SECOND)

/* How one action has fared. Clouds count each kind of call apart. */
typedef struct Standing {
    char *action;
    Usec calm_at;
    Backoff calm;
    char *denied; /* the resource on which it has been denied ever since `denied_at` */
    Usec denied_at;
} Standing;

struct Rest {
    const RestDialect *dialect;
    void *context;
    Http *http;
    char *token;
    Usec refresh_at, expires_at;
    struct {
        Standing *items;
        size_t count;
    } standings;
};

Rest *rest_new(const RestDialect *dialect, void *context) {
    Rest *rest = NEW(Rest);

    *rest = (Rest){ .dialect = dialect, .context = context, .http = http_new() };
    return rest;
}

void rest_free(Rest *rest) {
    if (!rest)
        return;
    FOR_EACH (standing, &rest->standings) {
        free(standing->action);
        free(standing->denied);
    }
    free(rest->standings.items);
    http_free(rest->http);
    free(rest->token);
    free(rest);
}

void rest_reply_clear(RestReply *reply) {
    http_reply_clear(&reply->http);
    json_object_put(reply->json);
    *reply = (RestReply){ 0 };
}

Usec rest_retry_after(const HttpReply *reply) {
    const char *text = http_reply_header(reply, "Retry-After");
    uint64_t seconds = 0;

    return text && str_to_u64(text, &seconds) ? MIN(seconds, RETRY_AFTER_MAX / SECOND) * SECOND : 0;
}

static Standing *standing_of(Rest *rest, const char *action) {
    FOR_EACH (standing, &rest->standings)
        if (str_eq(standing->action, action))
            return standing;

    Standing *fresh = APPEND(&rest->standings);
    *fresh = (Standing){ .action = str_dup(action), .calm = { .first = 500 * MSEC, .longest = SLEEP_MAX } };
    return fresh;
}

/* Renews halfway through a token's life, so that the old one covers an outage of the token service. */
static int update_token(Rest *rest, Error *err) {
    auto_free char *token = NULL;
    Usec lifetime = 0;

    if (!rest->dialect->fetch_token || clock_left(rest->refresh_at) > 0)
        return 0;

    int r = rest->dialect->fetch_token(rest->context, &token, &lifetime, err);
    if (r >= 0 && token && !str_only(token, LETTERS DIGITS "-._~+/="))
        r = error_set(err, -EBADMSG, "metadata service: the reply is not a token");
    if (r < 0 && clock_left(rest->expires_at) == 0)
        return r;
    if (r < 0) {
        log_warning("keeping the old access token: %s", err->text);
        rest->refresh_at = MIN(clock_now() + TOKEN_RECHECK, rest->expires_at);
        return 0;
    }
    str_replace(&rest->token, token);
    rest->refresh_at = clock_now() + MIN(lifetime / 2, HOUR);
    rest->expires_at = clock_now() + MIN(lifetime, 24 * HOUR);
    return 0;
}

static int exchange(Rest *rest, const RestRequest *request, RestReply *reply, Error *err) {
    auto_strlist StrList headers = { 0 };
    HttpRequest to_send = request->http;

    rest_reply_clear(reply);
    int r = update_token(rest, err);
    if (r < 0)
        return r;

    strlist_extend(&headers, to_send.headers);
    if (rest->token)
        strlist_addf(&headers, "Authorization: Bearer %s", rest->token);
    if (request->json) {
        strlist_add(&headers, "Content-Type: application/json");
        to_send.body = json_text(request->json);
        to_send.body_size = strlen(to_send.body);
    }
    to_send.headers = &headers;
    to_send.allow_proxy = true;
    return http_send(rest->http, &to_send, &reply->http, err);
}

static void read_refusal(const RestDialect *dialect, RestReply *reply) {
    auto_json json_object *document = NULL;
    long status = reply->http.status;

    (void) json_parse_buffer(&reply->http.body, &document, &(Error){ 0 });
    json_object *fault = json_get_object(document, "error");
    json_object *first = json_first(json_get_array(fault, "errors"));
    const char *code = json_get_string(first, "reason") ?: json_get_string(fault, "code");
    const char *message = json_get_string(fault, "message") ?: "";

    STR_COPY(reply->code, code && str_only(code, LETTERS DIGITS "._-") ? code : "");
    STR_FORMAT(reply->message, "%.*s", (int) strcspn(message, "\r\n"), message);
    reply->throttled = status == 429;
    reply->transient = status == 408 || status == 409;
    if (dialect->interpret)
        dialect->interpret(reply);
}

/* Limits are shared by a whole project or subscription, so this holds however eagerly the caller repeats. */
static void note_throttling(Standing *standing, const RestReply *reply) {
    Usec asked = reply->http.status >= 400 ? rest_retry_after(&reply->http) : 0;

    if (asked || reply->throttled)
        standing->calm_at = clock_now() + (asked ?: backoff_next(&standing->calm));
    else
        backoff_reset(&standing->calm);
}

static void note_denial(Standing *standing, const char *resource, bool denied) {
    if (denied != str_eq(standing->denied, resource)) {
        str_replace(&standing->denied, denied ? resource : NULL);
        standing->denied_at = clock_now();
    }
}

static int judge(Rest *rest, Standing *standing, const RestRequest *request, RestReply *reply, Error *err) {
    long status = reply->http.status;

    if (status / 100 != 2)
        read_refusal(rest->dialect, reply);

    bool passing = reply->throttled || reply->transient;
    bool denied = !passing && (status == 401 || status == 403);
    note_throttling(standing, reply);
    note_denial(standing, request->resource, denied);
    if (status / 100 == 2)
        return 0;

    /* A refusal without a code may be a proxy's. */
    bool permanent = !passing && status / 100 == 4 && reply->code[0];
    if (denied) {
        permanent = clock_now() - standing->denied_at >= rest->dialect->denial_patience;
        /* The identity may have been replaced. */
        rest->refresh_at = MIN(rest->refresh_at, clock_now() + TOKEN_RECHECK);
    }
    error_write(err, permanent, "HTTP %ld%s%s%s%s", status, reply->code[0] ? " " : "", reply->code,
                reply->message[0] ? ": " : "", reply->message);
    return -EREMOTE;
}

static int send_when_calm(Rest *rest, const RestRequest *request, RestReply *reply, Error *err) {
    Standing *standing = standing_of(rest, request->action);
    Usec pause = clock_left(standing->calm_at);

    rest_reply_clear(reply);
    if (pause > SLEEP_MAX)
        return error_set(err, -EBUSY, "the cloud has asked for a pause (Retry-After)");
    clock_sleep(pause);

    int r = exchange(rest, request, reply, err);
    if (r >= 0 && reply->http.status == 401 && rest->token) {
        rest->refresh_at = rest->expires_at = 0;
        r = exchange(rest, request, reply, err);
    }
    return r < 0 ? r : judge(rest, standing, request, reply, err);
}

int rest_send(Rest *rest, const RestRequest *request, RestReply *reply, Error *err) {
    int r = send_when_calm(rest, request, reply, err);

    return r < 0 ? error_wrap(err, r, "%s on %s", request->action, request->resource) : 0;
}

int rest_send_json(Rest *rest, const RestRequest *request, RestReply *reply, Error *err) {
    int r = rest_send(rest, request, reply, err);
    if (r < 0)
        return r;
    r = json_parse_buffer(&reply->http.body, &reply->json, err);
    if (r < 0)
        return error_wrap(err, r, "%s on %s: the reply is not a JSON object", request->action,
                          request->resource);
    if (!json_object_is_type(reply->json, json_type_object))
        return error_set(err, -EBADMSG, "%s on %s: the reply is not a JSON object", request->action,
                         request->resource);
    return 0;
}
