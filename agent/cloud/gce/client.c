#include "cloud/gce/client.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "cloud/pages.h"

/* As gcloud names it. */
#define TOKEN_VARIABLE "CLOUDSDK_AUTH_ACCESS_TOKEN"

static int token_from_environment(char **ret_token, Usec *ret_lifetime, Error *err) {
    const char *token = getenv(TOKEN_VARIABLE);

    if (str_empty(token))
        return error_permanent(
            err, -ENOKEY,
            "no Google credentials: run on GCE with a service account, or set " TOKEN_VARIABLE
            " to the output of `gcloud auth print-access-token`");
    *ret_token = str_dup(token);
    *ret_lifetime = HOUR;
    return 0;
}

static int fetch_token(void *context, char **ret_token, Usec *ret_lifetime, Error *err) {
    Google *google = context;
    auto_buffer Buffer text = { 0 };
    auto_json json_object *document = NULL;

    if (!google->on_gce)
        return token_from_environment(ret_token, ret_lifetime, err);

    /* Only a stopped VM can be given an account. */
    int r = gce_metadata_get(google->metadata, "instance/service-accounts/default/token", false, &text, err);
    if (r == -ENOENT)
        return error_permanent(err, -ENOKEY,
                               "this VM has no service account; give it one, with the cloud-platform scope");
    if (r < 0)
        return r;

    (void) json_parse_buffer(&text, &document, err);
    *ret_token = str_dup(json_get_string(document, "access_token"));
    *ret_lifetime = MIN(json_get_u64(document, "expires_in"), HOUR / SECOND) * SECOND;
    return *ret_token ? 0 : error_set(err, -EBADMSG, "metadata service: the reply is not a token");
}

static void interpret(RestReply *reply) {
    /* These come with 403 and 400. */
    reply->throttled |= STR_IN(reply->code, "rateLimitExceeded", "userRateLimitExceeded");
    reply->transient |= str_eq(reply->code, "resourceNotReady");

    /* Cloud Storage refuses a download in plain text. */
    if (!reply->code[0] && reply->http.status == 403 &&
        http_reply_header(&reply->http, "X-GUploader-UploadID"))
        STR_COPY(reply->code, "forbidden");

    if (str_eq(reply->code, "insufficientPermissions"))
        STR_COPY(reply->message, "the VM's access scopes forbid this; give it the cloud-platform scope");
}

/* The patience is what Google gives as the time that a change of policy may take. */
static const RestDialect dialect = { fetch_token, interpret, .denial_patience = 7 * MINUTE };

Google *google_new(const Config *config, const Node *node) {
    Google *google = NEW(Google);

    google->metadata = config->endpoints.metadata;
    google->on_gce = str_eq(node->platform, "gce");
    google->rest = rest_new(&dialect, google);
    return google;
}

void google_free(Google *google) {
    rest_free(google->rest);
    free(google);
}

static int read_page(void *context, char **token, Error *err) {
    const GoogleListing *listing = context;
    RestRequest request = listing->request;
    auto_free char *encoded = percent_encode(*token ?: "", "");
    auto_free char *url = str_printf("%s%s%s", request.http.url, *token ? "&pageToken=" : "", encoded);
    auto_rest_reply RestReply reply = { 0 };

    request.http.url = url;
    request.http.reply_limit = 4 * MIB;
    int r = rest_send_json(listing->google->rest, &request, &reply, err);
    if (r < 0)
        return r;

    str_replace(token, json_get_string(reply.json, "nextPageToken"));
    r = listing->visit(reply.json, listing->context, err);
    return r < 0 ? error_wrap(err, r, "%s on %s", request.action, request.resource) : r;
}

int google_list(GoogleListing listing, Error *err) {
    return pages_read(listing.request.action, listing.enough, read_page, &listing, err);
}
