#include "cloud/azure/imds.h"

#include <time.h>

#include "base/encoding.h"
#include "cloud/azure/config.h"
#include "cloud/metadata.h"
#include "node/address.h"

#define IMDS_TIMEOUT (3 * SECOND)
#define IMDS_REPLY_MAX (512 * KIB)

/* The host may have to ask Entra ID first. */
#define TOKEN_TIMEOUT (10 * SECOND)

/* An identity that has just been assigned is refused for a while. */
#define IDENTITY_PATIENCE (2 * MINUTE)

enum {
    RESOURCE_ID_MAX = 512
};

void azure_imds_clear(AzureImds *imds) {
    AzureInstance *instance = &imds->instance;

    free(instance->vm_id);
    free(instance->name);
    free(instance->id);
    free(instance->location);
    free(instance->group);
    free(instance->set);
    free(instance->zone);
    free(instance->address);
    free(instance->environment);
}

/* Anything but 200 is an error, and stays in `reply`. */
static int exchange(const AzureImds *imds, const char *item, json_object *body, Usec timeout,
                    HttpReply *reply, Error *err) {
    auto_free char *path = path_join("metadata", item);
    auto_free char *url = path_join(imds->config->endpoints.metadata ?: METADATA_ADDRESS, path);
    const char *text = body ? json_text(body) : NULL;
    const HttpRequest request = {
        .method = body ? "POST" : "GET",
        .url = url,
        .headers =
            body ? STRLIST("Metadata: true", "Content-Type: application/json") : STRLIST("Metadata: true"),
        .body = text,
        .body_size = text ? strlen(text) : 0,
        .timeout = timeout,
        .reply_limit = IMDS_REPLY_MAX,
    };
    int r = metadata_send(&request, false, reply, err);
    if (r < 0)
        return r;
    if (reply->status != 200)
        return error_set(err, -EREMOTE, "metadata service: HTTP %ld for %.*s", reply->status,
                         (int) strcspn(item, "?"), item);
    return 0;
}

static int parse(const HttpReply *reply, json_object **ret, Error *err) {
    int r = json_parse_buffer(&reply->body, ret, err);

    return r < 0 ? error_wrap(err, r, "metadata service: the reply") : 0;
}

int azure_imds_get(const AzureImds *imds, const char *item, json_object **ret, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = exchange(imds, item, NULL, IMDS_TIMEOUT, &reply, err);
    return r < 0 ? r : parse(&reply, ret, err);
}

int azure_imds_post(const AzureImds *imds, const char *item, json_object *body, Error *err) {
    auto_reply HttpReply reply = { 0 };

    return exchange(imds, item, body, IMDS_TIMEOUT, &reply, err);
}

/* The service lists interfaces in any order, and does not say which is the primary one. With several
 * addresses the default route tells better. */
static char *only_address(json_object *network) {
    auto_strlist StrList found = { 0 };

    JSON_FOR_EACH (interface, json_get_array(network, "interface"))
        JSON_FOR_EACH (entry, json_get_array(json_get_object(interface, "ipv4"), "ipAddress"))
            strlist_add(&found, json_get_string(entry, "privateIpAddress") ?: "");
    return found.count == 1 && address_is_literal(found.items[0]) ? str_dup(found.items[0]) : NULL;
}

static bool is_resource_id(const char *id) {
    return id && str_after(id, "/subscriptions/") && strlen(id) <= RESOURCE_ID_MAX &&
           strcasestr(id, "/providers/");
}

static char *text_before(const char *text, const char *mark) {
    const char *found = strcasestr(text, mark);

    return found ? str_ndup(text, (size_t) (found - text)) : NULL;
}

static int read_instance(json_object *document, AzureInstance *ret, Error *err) {
    json_object *compute = json_get_object(document, "compute");
    const char *vm_id = json_get_string(compute, "vmId"), *name = json_get_string(compute, "name");
    const char *id = json_get_string(compute, "resourceId"), *location = json_get_string(compute, "location");
    const char *flexible = json_get_string(json_get_object(compute, "virtualMachineScaleSet"), "id");

    if (!str_is_uuid(vm_id) || str_empty(name) || !is_resource_id(id) ||
        !str_only(location ?: "", LETTERS DIGITS))
        return error_set(err, -EBADMSG, "metadata service: the reply lacks the VM's id, name or location");

    *ret = (AzureInstance){
        .vm_id = str_lower(str_dup(vm_id)),
        .name = str_dup(name),
        .id = str_dup(id),
        .location = str_lower(str_dup(location)),
        .group = text_before(id, "/providers/"),
        .set = azure_is_uniform(id)       ? text_before(id, "/virtualMachines/")
               : is_resource_id(flexible) ? str_dup(flexible)
                                          : NULL,
        .zone = str_dup(json_get_string(compute, "zone") ?: ""),
        .address = only_address(json_get_object(document, "network")),
        .environment = str_dup(json_get_string(compute, "azEnvironment") ?: ""),
        .deleted_on_eviction = azure_eq(json_get_string(compute, "evictionPolicy"), "Delete"),
    };
    return 0;
}

int azure_instance(AzureImds *imds, const AzureInstance **ret, Error *err) {
    auto_json json_object *document = NULL;

    *ret = &imds->instance;
    if (imds->instance.vm_id)
        return 0;

    int r = azure_imds_get(imds, AZURE_INSTANCE_ITEM, &document, err);
    return r < 0 ? r : read_instance(document, &imds->instance, err);
}

int azure_user_data(const Config *config, Buffer *out, Error *err) {
    auto_json json_object *document = NULL;

    int r = azure_imds_get(&(AzureImds){ config }, AZURE_INSTANCE_ITEM, &document, err);
    if (r < 0)
        return r;

    /* A VM without user data has "" here. */
    const char *encoded = json_get_string(json_get_object(document, "compute"), "userData");
    if (!encoded)
        return error_set(err, -EBADMSG, "metadata service: the reply says nothing of user data");
    if (!base64_decode(encoded, strlen(encoded), out))
        return error_set(err, -EBADMSG, "metadata service: the VM's userData is not whole base64");
    return 0;
}

int azure_check_identity(const Config *config, Error *err) {
    const char *identity = azure_config(config)->azure_identity;

    if (!identity || str_is_uuid(identity) || is_resource_id(identity))
        return 0;
    return section_error(config->node.source, "AzureIdentity", err,
                         "AzureIdentity=: expected a managed identity's client id, which is a UUID, or its "
                         "resource id of at most %d bytes, which starts with /subscriptions/",
                         RESOURCE_ID_MAX);
}

static int explain_refusal(AzureImds *imds, const HttpReply *reply, Error *err) {
    const char *identity = azure_config(imds->config)->azure_identity;
    auto_json json_object *fault = NULL;

    (void) parse(reply, &fault, err);
    const char *why = json_get_string(fault, "error_description") ?: "HTTP 400";
    imds->refused_since = imds->refused_since ?: clock_now();
    error_write(
        err, clock_now() - imds->refused_since >= IDENTITY_PATIENCE, "no token for %s%s (%.*s); %s",
        identity ? "AzureIdentity=" : "this VM", identity ?: "", (int) MIN(strcspn(why, "\r\n"), 200), why,
        identity ? "assign that identity to the VM"
                 : "give it a managed identity, and if it has several, choose with AzureIdentity= in [Node]");
    return -EACCES;
}

/* The host hands out tokens that it has kept, so only expires_on counts. If our clock is wrong, a 401 puts
 * that right. */
static Usec lifetime_of(json_object *grant) {
    uint64_t expires = 0, now = (uint64_t) time(NULL);

    (void) str_to_u64(json_get_string(grant, "expires_on") ?: "", &expires);
    return MAX(MIN(expires - MIN(expires, now), 24 * HOUR / SECOND) * SECOND, MINUTE);
}

int azure_token(AzureImds *imds, const char *resource, char **ret_token, Usec *ret_lifetime, Error *err) {
    auto_free char *audience = percent_encode(resource, "");
    const char *identity = azure_config(imds->config)->azure_identity;
    auto_free char *encoded = percent_encode(identity ?: "", "");
    const char *choice = !identity ? "" : identity[0] == '/' ? "&msi_res_id=" : "&client_id=";
    auto_free char *item =
        str_printf("identity/oauth2/token?api-version=2018-02-01&resource=%s%s%s", audience, choice, encoded);
    auto_reply HttpReply reply = { 0 };
    auto_json json_object *grant = NULL;

    int r = exchange(imds, item, NULL, TOKEN_TIMEOUT, &reply, err);
    if (reply.status == 400)
        return explain_refusal(imds, &reply, err);
    if (r >= 0)
        r = parse(&reply, &grant, err);
    if (r < 0)
        return r;

    imds->refused_since = 0;
    *ret_token = str_dup(json_get_string(grant, "access_token") ?: "");
    *ret_lifetime = lifetime_of(grant);
    return 0;
}
