/* gs://: Cloud Storage through its JSON API. An object's version is its generation. */
#include <inttypes.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "cloud/gce/client.h"
#include "cloud/gce/config.h"
#include "store/backends.h"

#define FORM "gs://BUCKET/PREFIX"
#define GCS_ADDRESS "https://storage.googleapis.com"

typedef struct GcsStore {
    Store store;
    Google *google;
    const char *base;
} GcsStore;

/* An object, in its three spellings. */
typedef struct Object {
    char *name, *encoded, *resource;
} Object;

typedef struct Names {
    const char *prefix;
    StrList *found;
} Names;

static int gcs_check_url(const char *url, Error *err) {
    auto_free char *bucket = store_url_bucket(url);
    size_t size = strlen(bucket);

    if (size < 3 || size > 222 || !str_only(bucket, GCE_NAME "._") || strchr("._-", bucket[0]) ||
        strchr("._-", bucket[size - 1]))
        return error_permanent(
            err, -EINVAL, "expected " FORM ", with a bucket of 3 to 222 lower-case letters, digits and ._-");
    return store_check_prefix(url, FORM, err);
}

static Store *gcs_open(UNUSED const char *url, const Config *config, const Node *node) {
    GcsStore *self = NEW(GcsStore);

    self->google = google_new(config, node);
    self->base = gce_config(config)->gcs ?: GCS_ADDRESS;
    return &self->store;
}

static void gcs_close(Store *store) {
    google_free(((GcsStore *) store)->google);
    free(store);
}

static Object object_at(const GcsStore *self, const char *key) {
    char *name = store_full_key(self->store.prefix, key);

    return (Object){ name, percent_encode(name, ""), str_printf("gs://%s/%s", self->store.bucket, name) };
}

static void object_clear(Object *object) {
    free(object->name);
    free(object->encoded);
    free(object->resource);
}
#define auto_object CLEANUP(object_clear)

PRINTF_LIKE(3) static char *url_of(const GcsStore *self, const char *api, const char *format, ...) {
    va_list args;

    va_start(args, format);
    auto_free char *rest = str_vprintf(format, args);
    va_end(args);

    auto_free char *path = str_printf("%s/v1/b/%s/o%s", api, self->store.bucket, rest);
    return path_join(self->base, path);
}

static int gather_names(json_object *page, void *context, Error *err) {
    Names *names = context;

    if (!str_eq(json_get_string(page, "kind"), "storage#objects"))
        return error_set(err, -EBADMSG, "the reply is not from Cloud Storage");
    JSON_FOR_EACH (item, json_get_array(page, "items")) {
        const char *rest = str_after(json_get_string(item, "name") ?: "", names->prefix);
        if (rest)
            strlist_add(names->found, rest);
    }
    return (int) json_count(json_get_array(page, "items"));
}

/* Appends, in order, what follows `start` in the names that begin with it and have no further slash. */
static int list_names(GcsStore *self, const Object *start, size_t enough, StrList *found, Error *err) {
    auto_free char *url = url_of(
        self, "storage", "?prefix=%s&delimiter=%%2F&maxResults=%zu&fields=kind,nextPageToken,items/name",
        start->encoded, MIN(enough, 1000));
    const GoogleListing listing = {
        .google = self->google,
        .request = { "storage.objects.list", start->resource, { .url = url } },
        .visit = gather_names,
        .context = &(Names){ start->name, found },
        .enough = enough,
    };
    return google_list(listing, err);
}

/* A 404 is the same for a missing object, for a missing bucket and from a proxy. A listing tells. */
static int prove_absent(GcsStore *self, const Object *object, Error *err) {
    auto_strlist StrList endings = { 0 };

    int r = list_names(self, object, 1, &endings, err);
    if (r >= 0 && strlist_has(&endings, ""))
        return error_set(err, -EAGAIN, "%s was not found, but is listed now", object->resource);
    return r < 0 ? r : STORE_ABSENT;
}

static const char *generation_of(const RestReply *reply) {
    const char *generation = http_reply_header(&reply->http, "x-goog-generation");

    return reply->http.status == 200 && generation && str_only(generation, DIGITS) ? generation : NULL;
}

static int read_object(GcsStore *self, const char *key, HttpRequest http, RestReply *reply, Error *err) {
    auto_object Object object = object_at(self, key);
    auto_free char *url = url_of(self, "storage", "/%s?alt=media", object.encoded);

    http.url = url;
    const RestRequest request = { "storage.objects.get", object.resource, http };
    int r = rest_send(self->google->rest, &request, reply, err);
    if (reply->http.status == 404)
        return prove_absent(self, &object, err);
    if (r >= 0 && !generation_of(reply))
        return error_set(err, -EBADMSG,
                         "%s: the reply (HTTP %ld, with no generation) is not from Cloud Storage",
                         object.resource, reply->http.status);
    return r < 0 ? r : STORE_FOUND;
}

static int gcs_get(Store *store, const char *key, Buffer *body, char **ret_version, Error *err) {
    auto_rest_reply RestReply reply = { 0 };

    int r = store_check_object(key, 0, err);
    if (r >= 0)
        r = read_object((GcsStore *) store, key, (HttpRequest){ .reply_limit = STORE_OBJECT_MAX }, &reply,
                        err);
    return r == STORE_FOUND ? store_found(&reply.http.body, generation_of(&reply), body, ret_version) : r;
}

static int gcs_download(Store *store, const char *key, Sink sink, void *context, Error *err) {
    const HttpRequest http = { .timeout = STORE_STALL_MAX, .sink = sink, .sink_context = context };
    auto_rest_reply RestReply reply = { 0 };

    return read_object((GcsStore *) store, key, http, &reply, err);
}

/* `generation` is the condition: "0" for no object, NULL for none. */
static int write_object(GcsStore *self, const char *key, const char *generation, HttpRequest http,
                        Error *err) {
    auto_object Object object = object_at(self, key);
    auto_free char *condition = percent_encode(generation ?: "", "");
    auto_free char *url = url_of(self, "upload/storage", "?uploadType=media&name=%s%s%s", object.encoded,
                                 generation ? "&ifGenerationMatch=" : "", condition);
    auto_free char *size = str_printf("%" PRIu64, http.body_file ? http.body_file->size : http.body_size);
    auto_rest_reply RestReply reply = { 0 };

    http.method = "POST";
    http.url = url;
    http.headers = STRLIST("Content-Type: application/octet-stream");

    const char *action =
        str_eq(generation, "0") ? "storage.objects.create" : "storage.objects.create and delete";
    int r = rest_send_json(self->google->rest, &(RestRequest){ action, object.resource, http }, &reply, err);
    if (generation && reply.http.status == 412)
        return STORE_CONFLICT;
    if (r >= 0 && !str_eq(json_get_string(reply.json, "size"), size))
        return error_set(err, -EBADMSG, "%s: the reply does not confirm an object of %s bytes",
                         object.resource, size);
    return r < 0 ? r : STORE_WRITTEN;
}

static int gcs_put(Store *store, const char *key, const char *body, size_t size, const char *version,
                   Error *err) {
    const HttpRequest http = { .body = body, .body_size = size };
    int r = store_check_object(key, size, err);

    return r < 0 ? r : write_object((GcsStore *) store, key, version ?: "0", http, err);
}

static int gcs_upload(Store *store, const char *key, FileRange content, Error *err) {
    const HttpRequest http = { .body_file = &content, .timeout = STORE_STALL_MAX };
    unsigned tries = 0;
    int r;

    do
        r = write_object((GcsStore *) store, key, NULL, http, err);
    while (store_pause_for_retry(&tries, r, err));
    return MIN(r, 0);
}

static int gcs_list(Store *store, const char *directory, StrList *names, Error *err) {
    auto_free char *with_slash = path_join(directory, "");
    auto_object Object start = object_at((GcsStore *) store, with_slash);

    return list_names((GcsStore *) store, &start, STORE_LIST_MAX + 1, names, err);
}

static int gcs_remove(Store *store, const char *key, Error *err) {
    GcsStore *self = (GcsStore *) store;
    auto_object Object object = object_at(self, key);
    auto_free char *url = url_of(self, "storage", "/%s", object.encoded);
    const RestRequest request = { "storage.objects.delete",
                                  object.resource,
                                  { .method = "DELETE", .url = url } };
    auto_rest_reply RestReply reply = { 0 };

    int r = rest_send(self->google->rest, &request, &reply, err);
    return reply.http.status == 404 ? prove_absent(self, &object, err) : r;
}

const StoreOps store_gcs = {
    .scheme = "gs",
    .form = FORM,
    .check_url = gcs_check_url,
    .open = gcs_open,
    .close = gcs_close,
    .get = gcs_get,
    .put = gcs_put,
    .upload = gcs_upload,
    .download = gcs_download,
    .list = gcs_list,
    .remove = gcs_remove,
};
