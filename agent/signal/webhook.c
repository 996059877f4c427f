/* Type=webhook: a POST of the verdict as JSON. */
#include "io/http.h"
#include "signal/types.h"

static bool may_pass(long status) {
    return status >= 500 || status == 408 || status == 425 || status == 429;
}

static int webhook_send(Sender *sender, const Verdict *verdict, Error *err) {
    auto_json json_object *body = json_new_object();
    auto_strlist StrList headers = { 0 };
    auto_reply HttpReply reply = { 0 };

    json_set_string(body, "status", verdict_status(verdict));
    json_set_string(body, "node", verdict->node);
    json_set_string(body, "reason", verdict->reason);
    strlist_add(&headers, "Content-Type: application/json");

    const char *text = json_text(body);
    const HttpRequest request = {
        .method = "POST",
        .url = sender->signal->url,
        .headers = &headers,
        .body = text,
        .body_size = strlen(text),
        .allow_proxy = true,
    };
    int r = http_send(NULL, &request, &reply, err);
    if (r < 0 || reply.status / 100 == 2)
        return r;

    /* Not the body: error pages like to repeat the URL. */
    auto_free char *origin = url_origin(request.url);
    error_write(err, !may_pass(reply.status), "%s answered HTTP %ld%s", origin, reply.status,
                reply.status / 100 == 3 ? "; redirects are not followed, so set URL= to the final address"
                                        : "");
    return -EREMOTE;
}

const SignalOps signal_webhook = {
    .type = "webhook",
    .required_keys = "URL",
    .optional_keys = "",
    .send = webhook_send,
};
