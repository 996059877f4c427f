/* Type=webhook: a POST of the verdict as JSON. */
#include "signal/webhook.h"

#include "io/http.h"
#include "signal/types.h"

static bool may_pass(long status) {
    return status >= 500 || status == 408 || status == 425 || status == 429;
}

json_object *webhook_report(const Verdict *verdict) {
    json_object *report = json_new_object();

    json_set_string(report, "status", verdict_status(verdict));
    json_set_string(report, "node", verdict->node);
    json_set_string(report, "reason", verdict->reason);
    return report;
}

int webhook_post(const SignalConfig *signal, StrList *headers, json_object *body, long *ret_status,
                 Error *err) {
    const HttpTls tls = { .ca_file = signal->ca_file };
    auto_reply HttpReply reply = { 0 };

    strlist_add(headers, "Content-Type: application/json");

    const char *text = json_text(body);
    const HttpRequest request = {
        .method = "POST",
        .url = signal->url,
        .headers = headers,
        .body = text,
        .body_size = strlen(text),
        .allow_proxy = true,
        .tls = signal->ca_file ? &tls : NULL,
    };
    int r = http_send(NULL, &request, &reply, err);
    *ret_status = reply.status;
    if (r < 0 || reply.status / 100 == 2)
        return r;

    /* Not the body: error pages like to repeat the URL. */
    auto_free char *origin = url_origin(request.url);
    error_write(err, !may_pass(reply.status), "%s answered HTTP %ld%s", origin, reply.status,
                reply.status / 100 == 3 ? "; redirects are not followed, so set URL= to the final address"
                                        : "");
    return reply.status == 429 ? -EBUSY : -EREMOTE;
}

static int webhook_send(Sender *sender, const Verdict *verdict, Error *err) {
    auto_json json_object *report = webhook_report(verdict);
    auto_strlist StrList headers = { 0 };

    return webhook_post(sender->signal, &headers, report, &(long){ 0 }, err);
}

const SignalOps signal_webhook = {
    .type = "webhook",
    .required_keys = "URL",
    .send = webhook_send,
};
