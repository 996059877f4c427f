#include "cloud/azure/arm.h"

#include <inttypes.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "cloud/azure/config.h"
#include "cloud/azure/environment.h"
#include "cloud/pages.h"

#define REPLY_MAX (8 * MIB)
#define CALL_TIMEOUT (20 * SECOND)

enum {
    LINK_LENGTH_MAX = 16384
};

struct Arm {
    AzureImds imds;
    Rest *rest;
    const char *base; /* NULL until the VM's cloud is known */
    char *pause_file;
};

/* The audience is the cloud's own address even if ARM= names a way round. */
static int fetch_token(void *context, char **ret_token, Usec *ret_lifetime, Error *err) {
    Arm *arm = context;
    const AzureEnvironment *environment = NULL;

    int r = azure_environment(&arm->imds, "ARM", &environment, err);
    if (r < 0 && r != -EOPNOTSUPP)
        return r;

    auto_free char *audience = path_join(r < 0 ? arm->base : environment->arm, "");
    return azure_token(&arm->imds, audience, ret_token, ret_lifetime, err);
}

static const RestDialect dialect = { .fetch_token = fetch_token, .denial_patience = AZURE_DENIAL_PATIENCE };

Arm *arm_new(const Config *config, const char *pause_file) {
    Arm *arm = NEW(Arm);

    *arm = (Arm){ .imds = { config },
                  .rest = rest_new(&dialect, arm),
                  .base = azure_config(config)->arm,
                  .pause_file = str_dup(pause_file) };
    return arm;
}

void arm_free(Arm *arm) {
    azure_imds_clear(&arm->imds);
    rest_free(arm->rest);
    free(arm->pause_file);
    free(arm);
}

AzureImds *arm_imds(Arm *arm) {
    return &arm->imds;
}

static int check_shared_pause(const Arm *arm, const ArmCall *call, Error *err) {
    auto_free char *text = arm->pause_file ? file_read_line(arm->pause_file) : NULL;
    uint64_t until = 0;

    if (!text || !str_to_u64(text, &until) || clock_left(until) == 0)
        return 0;
    return error_set(err, -EBUSY, "%s on %s: Azure has asked this VM for a pause (Retry-After)", call->action,
                     call->path);
}

/* If it cannot be written, the others learn of the pause from Azure. */
static void share_pause(const Arm *arm, const RestReply *reply) {
    Usec pause = reply->throttled ? throttle_retry_after(&reply->http) : 0;
    auto_free char *text = str_printf("%" PRIu64 "\n", clock_now() + pause);

    if (arm->pause_file && pause)
        (void) file_write(arm->pause_file, text, strlen(text), 0644, WRITE_VOLATILE, &(Error){ 0 });
}

typedef int (*RestSend)(Rest *rest, const RestRequest *request, RestReply *reply, Error *err);

static int exchange(Arm *arm, RestSend send, const ArmCall *call, const char *url, json_object *body,
                    RestReply *reply, Error *err) {
    const RestRequest request = {
        .action = call->action,
        .resource = call->path,
        .http = { .method = body ? "POST" : "GET",
                  .url = url,
                  .timeout = CALL_TIMEOUT,
                  .reply_limit = REPLY_MAX },
        .json = body,
    };

    rest_reply_clear(reply);
    int r = check_shared_pause(arm, call, err);
    if (r >= 0)
        r = send(arm->rest, &request, reply, err);
    share_pause(arm, reply);
    return r;
}

static int call_by_path(Arm *arm, RestSend send, const ArmCall *call, json_object *body, RestReply *reply,
                        Error *err) {
    const AzureEnvironment *environment = NULL;

    if (!arm->base) {
        int r = azure_environment(&arm->imds, "ARM", &environment, err);
        if (r < 0)
            return r;
        arm->base = environment->arm;
    }

    auto_free char *path = percent_encode(call->path + 1, "/");
    auto_free char *place = path_join(arm->base, path);
    auto_free char *url = str_printf("%s?%s", place, call->query);
    return exchange(arm, send, call, url, body, reply, err);
}

/* Azure sometimes spells out the default port. */
static int check_link(const Arm *arm, const ArmCall *call, const char *url, Error *err) {
    auto_free char *ours = url_origin(arm->base);
    auto_free char *ours_in_full = str_printf("%s:443", ours);
    auto_free char *theirs = url_origin(url);

    if (strlen(url) <= LINK_LENGTH_MAX && (azure_eq(theirs, ours) || azure_eq(theirs, ours_in_full)))
        return 0;
    return error_set(err, -EPERM,
                     "%s on %s: the reply's link leads to %.200s; it must lead to %s, in at most %d bytes",
                     call->action, call->path, theirs, ours, LINK_LENGTH_MAX);
}

int arm_get(Arm *arm, const ArmCall *call, RestReply *reply, Error *err) {
    return call_by_path(arm, rest_send_json, call, NULL, reply, err);
}

int arm_post(Arm *arm, const ArmCall *call, json_object *body, RestReply *reply, Error *err) {
    return call_by_path(arm, rest_send, call, body, reply, err);
}

int arm_follow(Arm *arm, const ArmCall *call, const char *url, RestReply *reply, Error *err) {
    int r = check_link(arm, call, url, err);

    return r < 0 ? r : exchange(arm, rest_send, call, url, NULL, reply, err);
}

typedef struct Listing {
    Arm *arm;
    const ArmCall *call;
    ArmVisit visit;
    void *context;
} Listing;

static int read_page(void *context, char **link, Error *err) {
    const Listing *listing = context;
    const ArmCall *call = listing->call;
    auto_rest_reply RestReply reply = { 0 };

    int r = *link ? check_link(listing->arm, call, *link, err) : arm_get(listing->arm, call, &reply, err);
    if (r >= 0 && *link)
        r = exchange(listing->arm, rest_send_json, call, *link, NULL, &reply, err);
    if (r < 0)
        return r;

    json_object *items = json_get_array(reply.json, "value");
    if (!items)
        return error_set(err, -EBADMSG, "%s on %s: the reply is not a list", call->action, call->path);
    JSON_FOR_EACH (item, items)
        if ((r = listing->visit(item, listing->context, err)) < 0)
            return r;
    str_replace(link, json_get_string(reply.json, "nextLink"));
    return (int) json_count(items);
}

int arm_list(Arm *arm, const ArmCall *call, ArmVisit visit, void *context, Error *err) {
    return pages_read(call->action, 0, read_page, &(Listing){ arm, call, visit, context }, err);
}

char *arm_vm_action(const char *vm, const char *verb) {
    return str_printf(COMPUTE "%svirtualMachines/%s", azure_is_uniform(vm) ? "virtualMachineScaleSets/" : "",
                      verb);
}

const char *arm_status(json_object *view, const char *prefix) {
    JSON_FOR_EACH (status, json_get_array(view, "statuses")) {
        const char *rest = str_after(json_get_string(status, "code") ?: "", prefix);
        if (rest)
            return rest;
    }
    return NULL;
}
