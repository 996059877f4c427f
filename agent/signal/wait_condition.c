/* Type=wait-condition: a PUT to the presigned URL of a CloudFormation WaitConditionHandle. */
#include "cloud/aws/reply.h"
#include "signal/types.h"

static int wait_condition_send(Sender *sender, const Verdict *verdict, Error *err) {
    auto_json json_object *body = json_new_object();
    auto_aws_reply AwsReply reply = { 0 };

    json_set_string(body, "Status", verdict->success ? "SUCCESS" : "FAILURE");
    json_set_string(body, "UniqueId", verdict->node);
    json_set_string(body, "Reason", verdict->reason);
    json_set_string(body, "Data", verdict->node);

    /* No Content-Type: the URL was signed without one. */
    const char *text = json_text(body);
    const HttpRequest request = {
        .method = "PUT",
        .url = sender->signal->url,
        .body = text,
        .body_size = strlen(text),
        .allow_proxy = true,
    };
    int r = http_send(NULL, &request, &reply.http, err);
    if (r < 0)
        return r;
    aws_reply_interpret(&reply);
    CallOutcome outcome = aws_reply_outcome(&reply);
    if (outcome == CALL_SUCCESS)
        return 0;

    /* Not the message, which can repeat the URL. */
    auto_free char *origin = url_origin(request.url);
    error_write(
        err, outcome == CALL_DENIED || outcome == CALL_INVALID || aws_reply_says_expired(&reply),
        "%s answered HTTP %ld%s%s%s", origin, reply.http.status, reply.code[0] ? ", " : "", reply.code,
        outcome == CALL_DENIED ? "; has the handle expired, or was URL= changed on its way here?" : "");
    return -EREMOTE;
}

const SignalOps signal_wait_condition = {
    .type = "wait-condition",
    .required_keys = "URL",
    .weight = SIGNAL_COUNTS,
    .send = wait_condition_send,
};
