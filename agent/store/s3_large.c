/* s3://: large objects, listing and deleting. Every body is signed with its hash, so S3 refuses a damaged
 * one.
 */
#include "base/backoff.h"
#include "base/encoding.h"
#include "io/xml.h"
#include "store/backends.h"
#include "store/s3.h"

/* The largest object then has 2048 parts, whose list fits the limit on a request's body. */
#define PART_SIZE (32 * MIB)

enum {
    PART_TRIES = 4,
    ETAG_SIZE_MAX = 64,
    PAGES_MAX = 100,
};

/* A 200 can hold an <Error>, or a proxy's page. */
static int send_for_xml(S3Store *self, const char *key, const char *query, const AwsRequest *request,
                        const char *root, Xml **ret, Error *err) {
    auto_aws_reply AwsReply reply = { 0 };

    int r = s3_send(self, key, query, request, &reply, err);
    if (r < 0)
        return r;

    /* S3 keeps a slow call alive with white space, which may come before the declaration. */
    const char *text = buffer_text(&reply.http.body);
    text += strspn(text, WHITESPACE);
    r = xml_parse(text, strlen(text), ret, err);
    if (r >= 0 && !str_eq((*ret)->name, root))
        r = error_set(err, -EBADMSG, "%.200s", xml_text(*ret, "Code") ?: "the reply is not from S3");
    return r < 0 ? error_wrap(err, r, "%s on %s", request->action, self->store.url) : 0;
}

/* Tries several times, so that one hiccup does not cost all the parts before it. */
static int put_range(S3Store *self, const char *key, const char *query, FileRange range, AwsReply *reply,
                     Error *err) {
    const AwsRequest request = {
        .action = "s3:PutObject",
        .method = "PUT",
        .body_file = &range,
        .timeout = STORE_STALL_MAX,
    };
    Backoff pause = { .first = 200 * MSEC, .longest = 2 * SECOND };

    for (unsigned tries = 1;; tries++) {
        int r = s3_send(self, key, query, &request, reply, err);
        if (r >= 0)
            r = s3_check_success(&self->store, reply, err);
        if (r >= 0 || tries == PART_TRIES || aws_reply_outcome(reply) == AWS_DENIED || err->permanent)
            return r;
        clock_sleep(backoff_next(&pause));
    }
}

static int put_parts(S3Store *self, const char *key, const char *upload, FileRange rest, Error *err) {
    auto_buffer Buffer parts = { 0 };
    auto_xml Xml *result = NULL;

    buffer_add_text(&parts, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (unsigned number = 1; rest.size > 0; number++) {
        const FileRange part = { rest.fd, rest.offset, MIN(rest.size, PART_SIZE) };
        auto_free char *query = str_printf("partNumber=%u&%s", number, upload);
        auto_aws_reply AwsReply reply = { 0 };

        int r = put_range(self, key, query, part, &reply, err);
        if (r < 0)
            return r;

        const char *etag = http_reply_header(&reply.http, "ETag");
        if (strpbrk(etag, "<&>") || strlen(etag) > ETAG_SIZE_MAX)
            return error_set(err, -EBADMSG, "%s gave a part an ETag that S3 would not", self->store.url);
        buffer_printf(&parts, "<Part><ETag>%s</ETag><PartNumber>%u</PartNumber></Part>", etag, number);
        rest.offset += part.size;
        rest.size -= part.size;
    }
    buffer_add_text(&parts, "</CompleteMultipartUpload>");

    const AwsRequest complete = {
        .action = "s3:PutObject",
        .method = "POST",
        .body = parts.data,
        .body_size = parts.size,
        .timeout = 10 * MINUTE,
    };
    return send_for_xml(self, key, upload, &complete, "CompleteMultipartUploadResult", &result, err);
}

int s3_upload(Store *store, const char *key, FileRange content, Error *err) {
    const AwsRequest begin = { .action = "s3:PutObject", .method = "POST" };
    const AwsRequest give_up = { .action = "s3:AbortMultipartUpload", .method = "DELETE" };
    S3Store *self = (S3Store *) store;
    auto_aws_reply AwsReply reply = { 0 };
    auto_xml Xml *begun = NULL;
    Error ignored;

    if (content.size <= PART_SIZE)
        return put_range(self, key, NULL, content, &reply, err);

    int r = send_for_xml(self, key, "uploads=", &begin, "InitiateMultipartUploadResult", &begun, err);
    if (r < 0)
        return r;
    if (str_empty(xml_text(begun, "UploadId")))
        return error_set(err, -EBADMSG, "%s began an upload and gave it no id", store->url);

    auto_free char *id = percent_encode(xml_text(begun, "UploadId"), "");
    auto_free char *upload = str_printf("uploadId=%s", id);
    r = put_parts(self, key, upload, content, err);
    if (r < 0)
        (void) s3_send(self, key, upload, &give_up, &reply, &ignored);
    return r;
}

int s3_download(Store *store, const char *key, Sink sink, void *context, Error *err) {
    const AwsRequest request = {
        .action = "s3:GetObject",
        .method = "GET",
        .timeout = STORE_STALL_MAX,
        .sink = sink,
        .sink_context = context,
    };
    auto_aws_reply AwsReply reply = { 0 };

    return s3_read((S3Store *) store, key, &request, &reply, err);
}

int s3_list(Store *store, const char *directory, StrList *names, Error *err) {
    const AwsRequest request = { .action = "s3:ListBucket", .method = "GET", .reply_limit = 2 * MIB };
    S3Store *self = (S3Store *) store;
    auto_free char *parent = store_full_key(self->prefix, directory);
    auto_free char *prefix = path_join(parent, "");
    auto_free char *encoded = percent_encode(prefix, "");
    auto_free char *token = NULL;

    for (unsigned pages = 0; pages < PAGES_MAX; pages++) {
        auto_buffer Buffer query = { 0 };
        auto_xml Xml *page = NULL;

        if (token)
            buffer_printf(&query, "continuation-token=%s&", token);
        buffer_printf(&query, "delimiter=%%2F&list-type=2&prefix=%s", encoded);

        int r = send_for_xml(self, NULL, query.data, &request, "ListBucketResult", &page, err);
        if (r < 0)
            return r;
        for (const Xml *object = xml_find(page, "Contents"); object; object = xml_next(object))
            strlist_add(names, str_after(xml_text(object, "Key") ?: "", prefix) ?: "");
        if (!str_eq(xml_text(page, "IsTruncated"), "true") || names->count > STORE_LIST_MAX)
            return 0;
        free(token);
        token = percent_encode(xml_text(page, "NextContinuationToken") ?: "", "");
    }
    return error_set(err, -E2BIG, "the listing of %s in %s does not end", directory, store->url);
}

int s3_remove(Store *store, const char *key, Error *err) {
    const AwsRequest request = { .action = "s3:DeleteObject", .method = "DELETE" };
    auto_aws_reply AwsReply reply = { 0 };

    int r = s3_send((S3Store *) store, key, NULL, &request, &reply, err);
    return str_eq(reply.code, "NoSuchKey") ? 0 : r;
}
