/* s3://: conditional writes on S3, or on a look-alike. An object's version is its ETag, taken as opaque. */
#include "store/s3.h"

#include <openssl/evp.h>
#include <openssl/provider.h>

#include "base/encoding.h"
#include "base/log.h"
#include "base/memory.h"
#include "cloud/aws/config.h"
#include "cloud/aws/endpoint.h"
#include "store/backends.h"

#define FORM "s3://BUCKET/PREFIX"

static int s3_check_url(const char *url, Error *err) {
    auto_free char *bucket = store_url_bucket(url);
    size_t size = strlen(bucket);

    if (size < 3 || size > 63 || !str_only(bucket, LOWER_CASE DIGITS ".-") || strchr(".-", bucket[0]) ||
        strchr(".-", bucket[size - 1]))
        return error_permanent(err, -EINVAL,
                               "expected " FORM
                               ", with a bucket of 3 to 63 lower-case letters, digits, dots and "
                               "hyphens");
    return store_check_prefix(url, FORM, err);
}

static Store *s3_open(UNUSED const char *url, const Config *config, const Node *node) {
    S3Store *self = NEW(S3Store);

    *self = (S3Store){
        .aws = aws_new(config, node),
        .endpoint = aws_config(config)->s3,
        .region = str_dup(aws_config(config)->s3_region),
        .etags = aws_config(config)->s3 ? ETAGS_UNTRIED : ETAGS_QUOTED,
    };
    return &self->store;
}

static void s3_close(Store *store) {
    S3Store *self = (S3Store *) store;

    aws_free(self->aws);
    free(self->region);
    free(self);
}

/* Completes `request` with the object's address in the region now believed. */
static int send_to_region(S3Store *self, const char *key, const char *query, AwsRequest request,
                          AwsReply *reply, Error *err) {
    auto_free char *name = key ? store_full_key(self->store.prefix, key) : str_dup("");
    auto_free char *resource = str_printf("s3://%s/%s", self->store.bucket, name);

    request.region = self->region;
    int r = request.region ? 0 : aws_region(self->aws, &request.region, err);
    if (r < 0)
        return r;

    auto_free char *object = aws_object_url(self->endpoint, request.region, self->store.bucket, name);
    auto_free char *url = query ? str_printf("%s?%s", object, query) : str_dup(object);
    request.http.url = url;
    request.resource = resource;
    request.http.reply_limit = request.http.reply_limit ?: STORE_OBJECT_MAX;
    r = aws_send(self->aws, &request, reply, err);

    if (str_eq(reply->region, request.region))
        reply->region[0] = '\0';
    return r;
}

static int add_to_digest(void *context, const char *bytes, size_t size, Error *err) {
    return EVP_DigestUpdate(context, bytes, size) ? 0 : error_set(err, -EIO, "cannot compute a checksum");
}

/* A FIPS host bars MD5 from the default context. It guards nothing here, as the body's SHA-256 is signed. */
char *s3_content_md5(const HttpRequest *request) {
    OSSL_LIB_CTX *library = must(OSSL_LIB_CTX_new());
    OSSL_PROVIDER *provider = OSSL_PROVIDER_load(library, "default");
    EVP_MD *md5 = EVP_MD_fetch(library, "MD5", "-fips");
    EVP_MD_CTX *state = must(EVP_MD_CTX_new());
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    Error ignored;

    bool done =
        md5 && EVP_DigestInit(state, md5) &&
        (request->body_file ? file_range_pour(*request->body_file, add_to_digest, state, &ignored)
                            : add_to_digest(state, request->body, request->body_size, &ignored)) >= 0 &&
        EVP_DigestFinal(state, digest, &size);
    EVP_MD_CTX_free(state);
    EVP_MD_free(md5);
    if (provider)
        (void) OSSL_PROVIDER_unload(provider);
    OSSL_LIB_CTX_free(library);
    return done ? base64_encode(digest, size) : NULL;
}

/* Across the boundary of an opt-in region, S3 refuses without naming the bucket's. HeadBucket does name it.
 */
static void ask_for_region(S3Store *self, AwsReply *refusal, Error *err) {
    const AwsRequest head = { .action = "s3:ListBucket", .http.method = "HEAD" };
    auto_aws_reply AwsReply reply = { 0 };

    (void) send_to_region(self, NULL, NULL, head, &reply, &(Error){ 0 });
    STR_COPY(refusal->region, reply.region);
    error_write(err, reply.http.status / 100 == 4,
                "%s; name the bucket's region with S3Region= in [Endpoints], or off EC2 with $AWS_REGION",
                err->text);
}

int s3_send(S3Store *self, const char *key, const char *query, const AwsRequest *request, AwsReply *reply,
            Error *err) {
    auto_strlist StrList headers = { 0 };
    AwsRequest whole = *request;

    int r = key ? store_check_object(key, request->http.body_size, err) : 0;
    if (r < 0)
        return r;

    /* A bucket with Object Lock takes no upload without it. */
    auto_free char *md5 = str_eq(request->http.method, "PUT") ? s3_content_md5(&request->http) : NULL;
    strlist_extend(&headers, request->http.headers);
    if (md5)
        strlist_addf(&headers, "Content-MD5: %s", md5);
    whole.http.headers = &headers;

    r = send_to_region(self, key, query, whole, reply, err);
    if (str_eq(reply->code, "IllegalLocationConstraintException") && !reply->region[0])
        ask_for_region(self, reply, err);
    if (r != -EREMOTE || !reply->region[0] || reply->http.status > 400)
        return r;

    log_debug("the bucket %s is in %s", self->store.bucket, reply->region);
    str_replace(&self->region, reply->region);
    return send_to_region(self, key, query, whole, reply, err);
}

/* A bare 404 can come from a proxy, and NoSuchBucket from a typing mistake. */
static bool says_no_such_key(const AwsReply *reply) {
    return reply->http.status == 404 && str_eq(reply->code, "NoSuchKey");
}

/* S3 always sends an ETag. Without one, something else has answered. */
int s3_check_success(const Store *store, const AwsReply *reply, Error *err) {
    if (reply->http.status == 200 && !str_empty(http_reply_header(&reply->http, "ETag")))
        return 0;
    return error_set(err, -EBADMSG, "%s: the reply (HTTP %ld, with no usable ETag) is not from S3",
                     store->url, reply->http.status);
}

int s3_read(S3Store *self, const char *key, const AwsRequest *request, AwsReply *reply, Error *err) {
    int r = s3_send(self, key, NULL, request, reply, err);

    if (says_no_such_key(reply))
        return STORE_ABSENT;
    if (str_eq(reply->code, "AccessDenied"))
        error_write(err, err->permanent, "%s (to learn that an object is missing takes s3:ListBucket too)",
                    err->text);
    if (r >= 0)
        r = s3_check_success(&self->store, reply, err);
    return r < 0 ? r : STORE_FOUND;
}

static int s3_get(Store *store, const char *key, Buffer *body, char **ret_version, Error *err) {
    const AwsRequest request = { .action = "s3:GetObject", .http.method = "GET" };
    auto_aws_reply AwsReply reply = { 0 };

    int r = s3_read((S3Store *) store, key, &request, &reply, err);
    if (r != STORE_FOUND)
        return r;
    return store_found(&reply.http.body, http_reply_header(&reply.http, "ETag"), body, ret_version);
}

static int put_if(Store *store, const char *key, const char *body, size_t size, const char *version,
                  Error *err) {
    auto_free char *condition = str_printf("%s: %s", version ? "If-Match" : "If-None-Match", version ?: "*");
    const StrList *headers = STRLIST("Content-Type: application/octet-stream", condition);
    const AwsRequest request = {
        .action = "s3:PutObject",
        .http = { .method = "PUT", .headers = headers, .body = body, .body_size = size },
    };
    auto_aws_reply AwsReply reply = { 0 };
    int r = s3_send((S3Store *) store, key, NULL, &request, &reply, err);

    /* Not 409: that is a race with a write that may itself fail, and says nothing about the condition. */
    if (reply.http.status == 412 || (version && says_no_such_key(&reply)))
        return STORE_CONFLICT;
    if (str_eq(reply.code, "NotImplemented"))
        return error_wrap(err, r, "this store has no conditional writes, which muster needs");
    if (r >= 0)
        r = s3_check_success(store, &reply, err);
    return r < 0 ? r : STORE_WRITTEN;
}

/* Ceph and its kin give an ETag with quotes, but match it only without them. That spelling is tried only on a
 * store that has refused a condition which holds, since another might ignore what it cannot parse. */
static int s3_put(Store *store, const char *key, const char *body, size_t size, const char *version,
                  Error *err) {
    S3Store *self = (S3Store *) store;
    auto_buffer Buffer ignored = { 0 };
    auto_free char *current = NULL;

    if (!version || version[0] != '"')
        return put_if(store, key, body, size, version, err);

    auto_free char *bare = str_ndup(version + 1, strcspn(version + 1, "\""));
    int r = put_if(store, key, body, size, self->etags == ETAGS_BARE ? bare : version, err);
    if (r == STORE_WRITTEN && self->etags == ETAGS_UNTRIED)
        self->etags = ETAGS_QUOTED;
    if (r != STORE_CONFLICT || self->etags != ETAGS_UNTRIED || !bare[0] ||
        s3_get(store, key, &ignored, &current, err) != STORE_FOUND || !str_eq(current, version))
        return r;

    r = put_if(store, key, body, size, bare, err);
    if (r == STORE_WRITTEN)
        self->etags = ETAGS_BARE;
    return r;
}

const StoreOps store_s3 = {
    .scheme = "s3",
    .form = FORM,
    .check_url = s3_check_url,
    .open = s3_open,
    .close = s3_close,
    .get = s3_get,
    .put = s3_put,
    .upload = s3_upload,
    .download = s3_download,
    .list = s3_list,
    .remove = s3_remove,
};
