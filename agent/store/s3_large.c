/* s3://: large objects, listing and deleting. Every body is signed with its hash, so S3 refuses a damaged
 * one.
 */
#include "base/encoding.h"
#include "io/xml.h"
#include "store/backends.h"
#include "store/s3.h"

/* The largest object then has 2048 parts, whose list fits the limit on a request's body. */
#define PART_SIZE (32 * MIB)

enum {
    ETAG_SIZE_MAX = 64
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
        .http = { .method = "PUT", .body_file = &range, .timeout = STORE_STALL_MAX },
    };
    unsigned tries = 0;
    int r;

    do {
        r = s3_send(self, key, query, &request, reply, err);
        if (r >= 0)
            r = s3_check_success(&self->store, reply, err);
    } while (store_pause_for_retry(&tries, r, err));
    return r;
}

static int put_parts(S3Store *self, const char *key, const char *upload, FileRange rest, Error *err) {
    auto_buffer Buffer parts = { 0 };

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
        .http = { .method = "POST", .body = parts.data, .body_size = parts.size, .timeout = 10 * MINUTE },
    };
    for (unsigned tries = 0;;) {
        auto_xml Xml *result = NULL;

        int r = send_for_xml(self, key, upload, &complete, "CompleteMultipartUploadResult", &result, err);
        if (!store_pause_for_retry(&tries, r, err))
            return r;
    }
}

int s3_upload(Store *store, const char *key, FileRange content, Error *err) {
    const AwsRequest begin = { .action = "s3:PutObject", .http.method = "POST" };
    const AwsRequest give_up = { .action = "s3:AbortMultipartUpload", .http.method = "DELETE" };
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
        .http = { .method = "GET", .timeout = STORE_STALL_MAX, .sink = sink, .sink_context = context },
    };
    auto_aws_reply AwsReply reply = { 0 };

    return s3_read((S3Store *) store, key, &request, &reply, err);
}

static int read_page(void *context, char **token, Error *err) {
    const AwsRequest request = {
        .action = "s3:ListBucket",
        .http = { .method = "GET", .reply_limit = 2 * MIB },
    };
    const StoreListing *listing = context;
    auto_free char *prefix = percent_encode(listing->prefix, "");
    auto_free char *from = percent_encode(*token ?: "", "");
    auto_free char *query = str_printf("%s%s%sdelimiter=%%2F&list-type=2&prefix=%s",
                                       *token ? "continuation-token=" : "", from, *token ? "&" : "", prefix);
    auto_xml Xml *page = NULL;
    int count = 0;

    int r = send_for_xml((S3Store *) listing->store, NULL, query, &request, "ListBucketResult", &page, err);
    if (r < 0)
        return r;
    for (const Xml *object = xml_find(page, "Contents"); object; object = xml_next(object), count++)
        strlist_add(listing->names, str_after(xml_text(object, "Key") ?: "", listing->prefix) ?: "");

    bool last = str_eq(xml_text(page, "IsTruncated"), "false");
    str_replace(token, last ? NULL : xml_text(page, "NextContinuationToken"));
    if (!last && str_empty(*token))
        return error_set(err, -EBADMSG, "%s: a listing neither ends nor goes on", listing->store->url);
    return count;
}

int s3_list(Store *store, const char *directory, StrList *names, Error *err) {
    return store_list_pages(store, store->prefix, directory, read_page, names, err);
}

int s3_remove(Store *store, const char *key, Error *err) {
    const AwsRequest request = { .action = "s3:DeleteObject", .http.method = "DELETE" };
    auto_aws_reply AwsReply reply = { 0 };

    int r = s3_send((S3Store *) store, key, NULL, &request, &reply, err);
    return str_eq(reply.code, "NoSuchKey") ? 0 : r;
}
