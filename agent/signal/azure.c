/* Type=azure: the report of ready or failed that ends a VM's provisioning. */
#include "base/log.h"
#include "cloud/azure/agents.h"
#include "cloud/azure/config.h"
#include "io/http.h"
#include "io/xml.h"
#include "signal/types.h"

#define WIRE_SERVER_ADDRESS "http://168.63.129.16"
#define WIRE_HEADERS "x-ms-version: 2012-11-30", "x-ms-agent-name: muster"

enum {
    DESCRIPTION_MAX = 512
};

static int exchange(const Sender *sender, const char *item, const Buffer *body, HttpReply *reply,
                    Error *err) {
    auto_free char *url = path_join(azure_config(sender->config)->wire_server ?: WIRE_SERVER_ADDRESS, item);
    const HttpRequest request = {
        .method = body ? "POST" : "GET",
        .url = url,
        .headers =
            body ? STRLIST(WIRE_HEADERS, "Content-Type: text/xml; charset=utf-8") : STRLIST(WIRE_HEADERS),
        .body = body ? body->data : NULL,
        .body_size = body ? body->size : 0,
        .reply_limit = 64 * KIB,
    };
    int r = http_send(NULL, &request, reply, err);
    if (r < 0)
        return error_wrap(err, r, "wire server");

    /* Even its 403 is throttling. */
    if (reply->status / 100 != 2)
        return error_set(err, -EREMOTE, "wire server: HTTP %ld for the %s", reply->status,
                         body ? "report" : "goal state");
    return 0;
}

/* In ASCII, so that it is valid XML wherever the text was cut. */
static void add_element(Buffer *out, const char *name, const char *text) {
    buffer_printf(out, "<%s>", name);
    for (size_t i = 0; text[i] && i < DESCRIPTION_MAX; i++)
        if (strchr("<>&", text[i]))
            buffer_printf(out, "&#%d;", text[i]);
        else
            buffer_printf(out, "%c", text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    buffer_printf(out, "</%s>", name);
}

static int write_report(const HttpReply *goal_state, const Verdict *verdict, Buffer *out, Error *err) {
    auto_xml Xml *goal = NULL;

    (void) xml_parse(buffer_text(&goal_state->body), goal_state->body.size, &goal, err);
    const char *incarnation = xml_text(goal, "Incarnation"),
               *container = xml_text(goal, "Container/ContainerId");
    const char *instance = xml_text(goal, "Container/RoleInstanceList/RoleInstance/InstanceId");
    if (str_empty(incarnation) || str_empty(container) || str_empty(instance))
        return error_set(err, -EBADMSG, "wire server: the reply is not a goal state");

    buffer_add_text(out, "<?xml version=\"1.0\" encoding=\"utf-8\"?><Health>");
    add_element(out, "GoalStateIncarnation", incarnation);
    buffer_add_text(out, "<Container>");
    add_element(out, "ContainerId", container);
    buffer_add_text(out, "<RoleInstanceList><Role>");
    add_element(out, "InstanceId", instance);
    buffer_add_text(out, "<Health>");
    add_element(out, "State", verdict->success ? "Ready" : "NotReady");
    if (!verdict->success) {
        buffer_add_text(out, "<Details><SubStatus>ProvisioningFailed</SubStatus>");
        add_element(out, "Description", verdict->reason);
        buffer_add_text(out, "</Details>");
    }
    buffer_add_text(out, "</Health></Role></RoleInstanceList></Container></Health>");
    return 0;
}

/* The state says only that this has been done. */
static void warn_of_other_agent(Sender *sender) {
    if (sender->state)
        return;

    const char *owner = azure_reporting_agent("");
    sender->state = str_dup("");
    if (owner)
        log_warning(
            "%s reports this VM ready by itself, so Azure may not wait for muster's verdict; take it out of "
            "the image, or use HealthPort= with the Application Health extension",
            owner);
}

/* A report on an outdated goal state is refused, so each try fetches it afresh. */
static int azure_send(Sender *sender, const Verdict *verdict, Error *err) {
    auto_reply HttpReply reply = { 0 };
    auto_buffer Buffer report = { 0 };

    if (!str_eq(sender->node->platform, "azure"))
        return error_permanent(err, -ENODATA, "this machine is not an Azure VM");
    warn_of_other_agent(sender);

    int r = exchange(sender, "machine?comp=goalstate", NULL, &reply, err);
    if (r >= 0)
        r = write_report(&reply, verdict, &report, err);
    return r < 0 ? r : exchange(sender, "machine?comp=health", &report, &reply, err);
}

const SignalOps signal_azure = {
    .type = "azure",
    .weight = SIGNAL_ADMITS,
    .platform = "azure",
    .platform_title = "Azure",
    .send = azure_send,
    .free_state = free,
};
