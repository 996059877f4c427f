#include "cloud/azure/operation.h"

#include "base/log.h"

#define PATIENCE (10 * MINUTE)

/* Azure allows 15 polls a minute. */
#define POLL_EVERY (5 * SECOND)
#define POLL_PAUSE_MIN (100 * MSEC)

static Usec pause_after(const HttpReply *reply) {
    if (str_eq(http_reply_header(reply, "Retry-After"), "0"))
        return POLL_PAUSE_MIN;
    return throttle_retry_after(reply) ?: POLL_EVERY;
}

/* 1 once it has succeeded. A failure comes with HTTP 200. */
static int read_status(const ArmCall *call, const HttpReply *reply, Error *err) {
    auto_json json_object *document = NULL;

    (void) json_parse_buffer(&reply->body, &document, &(Error){ 0 });
    const char *status = json_get_string(document, "status");
    if (!azure_eq(status, "Failed") && !azure_eq(status, "Canceled"))
        return azure_eq(status, "Succeeded");

    json_object *fault = json_get_object(document, "error");
    const char *message = json_get_string(fault, "message") ?: "";
    return error_set(err, -EBUSY, "%s on %s ended with %.64s: %.*s", call->action, call->path,
                     json_get_string(fault, "code") ?: status, (int) MIN(strcspn(message, "\r\n"), 400),
                     message);
}

static int follow(Arm *arm, const ArmCall *call, const HttpReply *accepted, Error *err) {
    const char *monitor = http_reply_header(accepted, "Azure-AsyncOperation");
    const char *url = monitor ?: http_reply_header(accepted, "Location");
    const ArmCall poll = { .action = COMPUTE "locations/operations/read", .path = call->path };
    Usec deadline = clock_now() + PATIENCE, pause = pause_after(accepted);

    if (!url)
        return accepted->status == 202 ? error_set(err, -EBADMSG, "%s on %s: the reply names no operation",
                                                   call->action, call->path)
                                       : 0;

    while (pause < clock_left(deadline)) {
        auto_rest_reply RestReply reply = { 0 };

        clock_sleep(pause);
        int r = arm_follow(arm, &poll, url, &reply, err);
        pause = pause_after(&reply.http);

        /* The VM's own state tells the rest, so none of these is the end of the matter. */
        if (r < 0 && (err->permanent || r == -EACCES || r == -EPERM || reply.http.status == 409)) {
            log_warning("%s", err->text);
            return error_set(err, -EIO, "%s", err->text);
        }
        if (r >= 0 && (r = monitor ? read_status(call, &reply.http, err) : reply.http.status != 202) != 0)
            return MIN(r, 0);
    }
    return error_set(err, -ETIMEDOUT, "%s on %s has not ended in %s", call->action, call->path,
                     duration_text(PATIENCE).text);
}

/* Azure has no codes of their own for a LUN that has just been taken, or for a VM that is full. */
static int judge_refusal(const RestReply *reply, Error *err) {
    long status = reply->http.status;

    if (strcasestr(reply->message, "maximum number of data disks"))
        return error_permanent(err, -ENOSPC, "%s", err->text);
    if (status == 404 || status == 409 || (status == 400 && strcasestr(reply->message, " LUN")))
        return error_set(err, -EBUSY, "%s", err->text);
    return -EREMOTE;
}

int arm_operate(Arm *arm, const ArmCall *call, json_object *body, Error *err) {
    auto_rest_reply RestReply reply = { 0 };

    int r = arm_post(arm, call, body, &reply, err);
    if (r == -EREMOTE)
        return judge_refusal(&reply, err);
    return r < 0 ? r : follow(arm, call, &reply.http, err);
}
