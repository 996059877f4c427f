/* azblob://: large objects, listing and deleting. */
#include "base/encoding.h"
#include "base/random.h"
#include "io/xml.h"
#include "store/azblob.h"
#include "store/backends.h"

#define BLOCK_SIZE (32 * MIB)

/* Tries several times, so that one hiccup does not cost all the blocks before it. */
static int put(BlobStore *self, const char *key, const char *query, HttpRequest http, Error *err) {
    auto_rest_reply RestReply reply = { 0 };
    unsigned tries = 0;
    int r;

    http.method = "PUT";
    http.timeout = STORE_STALL_MAX;
    do
        r = blob_send(self, key, query, (RestRequest){ .action = BLOB_ACTION("write"), .http = http }, &reply,
                      err);
    while (store_pause_for_retry(&tries, r, err));
    return r;
}

/* Blocks show only once their list is committed, and Azure drops those that never are. */
int blob_upload(Store *store, const char *key, FileRange content, Error *err) {
    BlobStore *self = (BlobStore *) store;
    auto_free char *upload = random_token();
    auto_buffer Buffer list = { 0 };

    buffer_add_text(&list, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (uint64_t done = 0; done < content.size; done += BLOCK_SIZE) {
        /* Forty hex digits are valid base64 as they stand. */
        auto_free char *id = str_printf("%s%08x", upload, (unsigned) (done / BLOCK_SIZE));
        const FileRange block = { content.fd, content.offset + done, MIN(content.size - done, BLOCK_SIZE) };
        auto_free char *query = str_printf("comp=block&blockid=%s", id);

        int r = put(self, key, query, (HttpRequest){ .body_file = &block }, err);
        if (r < 0)
            return r;
        buffer_printf(&list, "<Latest>%s</Latest>", id);
    }
    buffer_add_text(&list, "</BlockList>");
    return put(self, key, "comp=blocklist", (HttpRequest){ .body = list.data, .body_size = list.size }, err);
}

int blob_download(Store *store, const char *key, Sink sink, void *context, Error *err) {
    const RestRequest request = {
        .action = BLOB_ACTION("read"),
        .http = { .timeout = STORE_STALL_MAX, .sink = sink, .sink_context = context },
    };
    auto_rest_reply RestReply reply = { 0 };

    int r = blob_send((BlobStore *) store, key, NULL, request, &reply, err);
    if (r < 0)
        return blob_is_missing(&reply) ? STORE_ABSENT : r;
    return reply.http.status == 200
               ? STORE_FOUND
               : error_set(err, -EBADMSG, "%s: HTTP %ld for %s", store->url, reply.http.status, key);
}

static int read_page(void *context, char **marker, Error *err) {
    const RestRequest request = { .action = BLOB_ACTION("read"), .http = { .reply_limit = 4 * MIB } };
    const StoreListing *listing = context;
    auto_free char *from = percent_encode(*marker ?: "", "");
    auto_free char *query =
        str_printf("restype=container&comp=list&delimiter=/&maxresults=1000&prefix=%s%s%s", listing->prefix,
                   *marker ? "&marker=" : "", from);
    auto_rest_reply RestReply reply = { 0 };
    auto_xml Xml *page = NULL;
    int count = 0;

    int r = blob_send((BlobStore *) listing->store, NULL, query, request, &reply, err);
    if (r < 0)
        return r;
    if (xml_parse(buffer_text(&reply.http.body), reply.http.body.size, &page, err) < 0 ||
        !str_eq(page->name, "EnumerationResults") || !xml_find(page, "Blobs"))
        return error_set(err, -EBADMSG, "%s: the reply is not a list of blobs", listing->store->url);

    for (const Xml *blob = xml_find(page, "Blobs/Blob"); blob; blob = xml_next(blob), count++)
        strlist_add(listing->names, str_after(xml_text(blob, "Name") ?: "", listing->prefix) ?: "");
    str_replace(marker, xml_text(page, "NextMarker"));
    return count;
}

int blob_list(Store *store, const char *directory, StrList *names, Error *err) {
    return store_list_pages(store, ((BlobStore *) store)->prefix, directory, read_page, names, err);
}

int blob_remove(Store *store, const char *key, Error *err) {
    const RestRequest request = { .action = BLOB_ACTION("delete"), .http = { .method = "DELETE" } };
    auto_rest_reply RestReply reply = { 0 };

    int r = blob_send((BlobStore *) store, key, NULL, request, &reply, err);
    return blob_is_missing(&reply) ? 0 : r;
}
