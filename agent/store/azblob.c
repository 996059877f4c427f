/* azblob://: conditional writes on Azure Blob Storage. An object's version is its ETag, taken as opaque. */
#include "store/azblob.h"

#include <time.h>

#include "base/memory.h"
#include "cloud/azure/config.h"
#include "cloud/azure/environment.h"
#include "store/backends.h"

#define FORM "azblob://ACCOUNT/CONTAINER/PREFIX"
#define SIGNATURE_VARIABLE "AZURE_STORAGE_SAS_TOKEN"

enum {
    SIGNATURE_SIZE_MAX = 4096
};

/* "azblob://CONTAINER/PREFIX", which has the shape of other stores' URLs. */
static char *without_account(const char *url) {
    const char *rest = url + strlen("azblob://"), *slash = strchr(rest, '/');

    return str_printf("azblob://%s", slash ? slash + 1 : "");
}

static int blob_check_url(const char *url, Error *err) {
    auto_free char *account = store_url_bucket(url);
    auto_free char *inner = without_account(url);
    auto_free char *container = store_url_bucket(inner);
    auto_free char *fenced = str_printf("-%s-", container);

    if (strlen(account) < 3 || strlen(account) > 24 || !str_only(account, LOWER_CASE DIGITS))
        return error_permanent(err, -EINVAL,
                               "expected " FORM ", with an account of 3 to 24 lower-case letters and digits");
    if (strlen(container) < 3 || strlen(container) > 63 || !str_only(container, LOWER_CASE DIGITS "-") ||
        strstr(fenced, "--"))
        return error_permanent(
            err, -EINVAL,
            "expected " FORM
            ", with a container of 3 to 63 lower-case letters, digits and single hyphens between them");
    return store_check_prefix(inner, FORM, err);
}

static int fetch_token(void *context, char **ret_token, Usec *ret_lifetime, Error *err) {
    BlobStore *self = context;

    if (self->signature)
        return 0;
    if (!self->on_azure)
        return error_permanent(
            err, -ENOKEY,
            "this machine is not an Azure VM, so it needs a shared access signature in $" SIGNATURE_VARIABLE);
    return azure_token(&self->imds, "https://storage.azure.com/", ret_token, ret_lifetime, err);
}

/* Not the body's message, which can repeat parts of a signature. */
static void interpret(RestReply *reply) {
    const char *code = http_reply_header(&reply->http, "x-ms-error-code");

    STR_COPY(reply->code, code && str_only(code, LETTERS DIGITS) ? code : "");
    reply->throttled = reply->throttled || str_eq(code, "ServerBusy");
    reply->transient = reply->transient || str_eq(code, "LeaseIdMissing");
}

static const RestDialect dialect = { fetch_token, interpret, AZURE_DENIAL_PATIENCE };

static Store *blob_open(const char *url, const Config *config, const Node *node) {
    const char *signature = getenv(SIGNATURE_VARIABLE);
    auto_free char *inner = without_account(url);
    BlobStore *self = NEW(BlobStore);

    *self = (BlobStore){
        .imds = { config },
        .rest = rest_new(&dialect, self),
        .on_azure = str_eq(node->platform, "azure"),
        .endpoint = str_dup(azure_config(config)->blob),
        .signature = str_empty(signature) ? NULL : str_dup(str_after(signature, "?") ?: signature),
        .container = store_url_bucket(inner),
        .prefix = store_url_prefix(inner),
    };
    return &self->store;
}

static void blob_close(Store *store) {
    BlobStore *self = (BlobStore *) store;

    azure_imds_clear(&self->imds);
    rest_free(self->rest);
    free(self->endpoint);
    free(self->container);
    free(self->prefix);
    free(self->signature);
    free(self);
}

static int prepare(BlobStore *self, Error *err) {
    const AzureEnvironment *environment = azure_public_cloud();

    if (self->signature && (strlen(self->signature) > SIGNATURE_SIZE_MAX ||
                            !str_only(self->signature, LETTERS DIGITS "%&=:,._~+/-")))
        return error_permanent(err, -EINVAL,
                               "$" SIGNATURE_VARIABLE
                               " must be a URL's query of at most %d bytes, such as sv=...&sig=...",
                               SIGNATURE_SIZE_MAX);
    if (self->endpoint)
        return 0;

    int r = self->on_azure ? azure_environment(&self->imds, "Blob", &environment, err) : 0;
    if (r >= 0)
        self->endpoint = str_printf("https://%s.%s", self->store.bucket, environment->blob_suffix);
    return r;
}

static char *url_of(const BlobStore *self, const char *path, const char *query) {
    auto_free char *place = path_join(self->endpoint, path);

    return str_printf("%s%s%s%s%s", place, query || self->signature ? "?" : "", query ?: "",
                      query && self->signature ? "&" : "", self->signature ?: "");
}

int blob_send(BlobStore *self, const char *key, const char *query, RestRequest request, RestReply *reply,
              Error *err) {
    auto_free char *path = key ? path_join(self->store.prefix, key) : str_dup(self->container);
    auto_free char *resource = str_printf("azblob://%s/%s", self->store.bucket, path);
    auto_strlist StrList headers = { 0 };

    int r = prepare(self, err);
    if (r < 0)
        return r;

    auto_free char *url = url_of(self, path, query);
    strlist_extend(&headers, request.http.headers);
    strlist_add(&headers, "x-ms-version: 2021-08-06");
    strlist_addf(&headers, "x-ms-date: %s", date_text(time(NULL), DATE_HTTP).text);
    request.resource = resource;
    request.http.url = url;
    request.http.headers = &headers;

    r = rest_send(self->rest, &request, reply, err);
    if (r >= 0 && !http_reply_header(&reply->http, "x-ms-request-id"))
        return error_set(err, -EBADMSG, "%s: the reply (HTTP %ld) is not from Blob Storage", resource,
                         reply->http.status);
    return r;
}

static int blob_get(Store *store, const char *key, Buffer *body, char **ret_version, Error *err) {
    const RestRequest request = { .action = BLOB_ACTION("read"),
                                  .http = { .reply_limit = STORE_OBJECT_MAX } };
    auto_rest_reply RestReply reply = { 0 };

    int r = store_check_object(key, 0, err);
    if (r >= 0)
        r = blob_send((BlobStore *) store, key, NULL, request, &reply, err);
    if (r < 0)
        return blob_is_missing(&reply) ? STORE_ABSENT : r;

    const char *etag = http_reply_header(&reply.http, "ETag");
    if (reply.http.status != 200 || str_empty(etag))
        return error_set(err, -EBADMSG, "%s: HTTP %ld, with no usable ETag, for %s", store->url,
                         reply.http.status, key);
    return store_found(&reply.http.body, etag, body, ret_version);
}

static int blob_put(Store *store, const char *key, const char *body, size_t size, const char *version,
                    Error *err) {
    auto_free char *condition = str_printf("%s: %s", version ? "If-Match" : "If-None-Match", version ?: "*");
    const StrList *headers = STRLIST("x-ms-blob-type: BlockBlob", condition);
    auto_rest_reply RestReply reply = { 0 };
    const RestRequest request = {
        .action = BLOB_ACTION("write"),
        .http = { .method = "PUT", .headers = headers, .body = body, .body_size = size },
    };
    int r = store_check_object(key, size, err);
    if (r >= 0)
        r = blob_send((BlobStore *) store, key, NULL, request, &reply, err);

    /* By the code: a lease gives 412 too, and says nothing about the condition. */
    if (str_eq(reply.code, "ConditionNotMet") ||
        (version ? blob_is_missing(&reply) : str_eq(reply.code, "BlobAlreadyExists")))
        return STORE_CONFLICT;
    return r < 0 ? r : STORE_WRITTEN;
}

const StoreOps store_azblob = {
    .scheme = "azblob",
    .form = FORM,
    .check_url = blob_check_url,
    .open = blob_open,
    .close = blob_close,
    .get = blob_get,
    .put = blob_put,
    .upload = blob_upload,
    .download = blob_download,
    .list = blob_list,
    .remove = blob_remove,
};
