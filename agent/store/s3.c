/* s3://: conditional writes on S3, or on a look-alike. An object's version is its ETag, taken as opaque. */
#include "store/s3.h"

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

static Store *s3_open(const char *url, const Config *config, const Node *node) {
    S3Store *self = NEW(S3Store);

    *self = (S3Store){
        .aws = aws_new(config, node),
        .endpoint = str_dup(aws_config(config)->s3),
        .region = str_dup(aws_config(config)->s3_region),
        .bucket = store_url_bucket(url),
        .prefix = store_url_prefix(url),
    };
    return &self->store;
}

static void s3_close(Store *store) {
    S3Store *self = (S3Store *) store;

    aws_free(self->aws);
    free(self->endpoint);
    free(self->bucket);
    free(self->prefix);
    free(self->region);
    free(self);
}

/* Completes `request` with the object's address in the region now believed. */
static int send_to_region(S3Store *self, const char *key, const char *query, AwsRequest request,
                          AwsReply *reply, Error *err) {
    auto_free char *name = key ? store_full_key(self->prefix, key) : str_dup("");
    auto_free char *resource = str_printf("s3://%s/%s", self->bucket, name);

    request.region = self->region;
    int r = request.region ? 0 : aws_region(self->aws, &request.region, err);
    if (r < 0)
        return r;

    auto_free char *object = aws_object_url(self->endpoint, request.region, self->bucket, name);
    auto_free char *url = query ? str_printf("%s?%s", object, query) : str_dup(object);
    request.url = url;
    request.resource = resource;
    request.reply_limit = request.reply_limit ?: STORE_OBJECT_MAX;
    r = aws_send(self->aws, &request, reply, err);

    if (str_eq(reply->region, request.region))
        reply->region[0] = '\0';
    return r;
}

int s3_send(S3Store *self, const char *key, const char *query, const AwsRequest *request, AwsReply *reply,
            Error *err) {
    int r = key ? store_check_object(key, request->body_size, err) : 0;
    if (r >= 0)
        r = send_to_region(self, key, query, *request, reply, err);
    if (r != -EREMOTE || !reply->region[0] || reply->http.status > 400)
        return r;

    log_debug("the bucket %s is in %s", self->bucket, reply->region);
    str_replace(&self->region, reply->region);
    return send_to_region(self, key, query, *request, reply, err);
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
    const AwsRequest request = { .action = "s3:GetObject", .method = "GET" };
    auto_aws_reply AwsReply reply = { 0 };

    int r = s3_read((S3Store *) store, key, &request, &reply, err);
    if (r != STORE_FOUND)
        return r;
    return store_found(&reply.http.body, http_reply_header(&reply.http, "ETag"), body, ret_version);
}

static int s3_put(Store *store, const char *key, const char *body, size_t size, const char *version,
                  Error *err) {
    auto_strlist StrList headers = { 0 };
    auto_aws_reply AwsReply reply = { 0 };

    strlist_add(&headers, "Content-Type: application/octet-stream");
    if (version)
        strlist_addf(&headers, "If-Match: %s", version);
    else
        strlist_add(&headers, "If-None-Match: *");

    const AwsRequest request = {
        .action = "s3:PutObject",
        .method = "PUT",
        .headers = &headers,
        .body = body,
        .body_size = size,
    };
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
