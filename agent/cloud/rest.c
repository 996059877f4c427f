#include "cloud/rest.h"

#include "base/log.h"
#include "base/memory.h"

#define TOKEN_RECHECK (15 * SECOND)

struct Rest {
    const RestDialect *dialect;
    void *context;
    Http *http;
    char *token;
    Usec refresh_at, expires_at;
    Throttle throttle;
};

Rest *rest_new(const RestDialect *dialect, void *context) {
    Rest *rest = NEW(Rest);

    *rest = (Rest){ .dialect = dialect,
                    .context = context,
                    .http = http_new(),
                    .throttle = { 500 * MSEC, dialect->denial_patience } };
    return rest;
}

void rest_free(Rest *rest) {
    if (!rest)
        return;
    throttle_clear(&rest->throttle);
    http_free(rest->http);
    free(rest->token);
    free(rest);
}

void rest_reply_clear(RestReply *reply) {
    http_reply_clear(&reply->http);
    json_object_put(reply->json);
    *reply = (RestReply){ 0 };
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

static CallOutcome read_refusal(const RestDialect *dialect, RestReply *reply) {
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
    reply->transient = status / 100 != 4 || status == 408 || status == 409;
    if (dialect->interpret)
        dialect->interpret(reply);

    if (reply->throttled)
        return CALL_THROTTLED;
    /* A refusal without a code may be a proxy's, or cut short. */
    if (reply->transient || !reply->code[0])
        return CALL_TRANSIENT;
    return status == 401 || status == 403 ? CALL_DENIED : CALL_INVALID;
}

int rest_send(Rest *rest, const RestRequest *request, RestReply *reply, Error *err) {
    rest_reply_clear(reply);
    int r = throttle_admit(&rest->throttle, request->action, err);
    if (r < 0)
        return r;

    r = exchange(rest, request, reply, err);
    if (r >= 0 && reply->http.status == 401 && rest->token) {
        rest->refresh_at = rest->expires_at = 0;
        r = exchange(rest, request, reply, err);
    }
    if (r < 0)
        return error_wrap(err, r, "%s on %s", request->action, request->resource);

    CallOutcome outcome = reply->http.status / 100 == 2 ? CALL_SUCCESS : read_refusal(rest->dialect, reply);
    if (outcome == CALL_DENIED) /* the identity may have been replaced */
        rest->refresh_at = MIN(rest->refresh_at, clock_now() + TOKEN_RECHECK);
    if (outcome != CALL_SUCCESS)
        error_write(err, false, "%s on %s: HTTP %ld%s%s%s%s", request->action, request->resource,
                    reply->http.status, reply->code[0] ? " " : "", reply->code, reply->message[0] ? ": " : "",
                    reply->message);
    return throttle_record(&rest->throttle, request->action, request->resource, &reply->http, outcome, err);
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
