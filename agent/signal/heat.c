/* Type=heat: a POST to an OS::Heat::WaitConditionHandle, with the handle's token. */
#include "signal/types.h"
#include "signal/webhook.h"

static int heat_check(const SignalConfig *signal, UNUSED const Config *config, Error *err) {
    if (signal->token && str_only(signal->token, LETTERS DIGITS "-_=+/.%"))
        return 0;
    return section_error(signal->source, "Token", err,
                         "Token=: expected the handle's token attribute, without quotes or spaces");
}

static int heat_send(Sender *sender, const Verdict *verdict, Error *err) {
    auto_json json_object *body = json_new_object();
    auto_strlist StrList headers = { 0 };
    long status = 0;

    /* Without the id, Heat would count a repeat as another node. */
    json_set_string(body, "status", verdict->success ? "SUCCESS" : "FAILURE");
    json_set_string(body, "id", verdict->node);
    json_set_string(body, "reason", verdict->reason);
    json_set_string(body, "data", verdict->node);
    strlist_add(&headers, "Accept: application/json");
    strlist_addf(&headers, "X-Auth-Token: %s", sender->signal->token ?: "");

    int r = webhook_post(sender->signal, &headers, body, &status, err);
    if (status == 401)
        return error_permanent(err, r, "%s; has Token= expired? Heat makes it once, with the handle",
                               err->text);
    return r;
}

const SignalOps signal_heat = {
    .type = "heat",
    .required_keys = "URL Token",
    .optional_keys = "CAFile",
    .weight = SIGNAL_COUNTS,
    .check = heat_check,
    .send = heat_send,
};
