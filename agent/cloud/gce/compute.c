#include "cloud/gce/compute.h"

#include "base/encoding.h"
#include "cloud/gce/config.h"

#define COMPUTE_ADDRESS "https://compute.googleapis.com"

enum {
    LABEL_SIZE_MAX = 63
};

typedef struct Collector {
    const ComputeSearch *search;
    json_object *found;
    size_t weight; /* of what has been found */
} Collector;

Compute compute_make(const Config *config, const Node *node) {
    return (Compute){ .google = google_new(config, node),
                      .base = gce_config(config)->gce ?: COMPUTE_ADDRESS };
}

void compute_clear(Compute *compute) {
    google_free(compute->google);
    *compute = (Compute){ 0 };
}

int compute_locate(Compute *compute, Error *err) {
    return compute->place.id[0] ? 0 : gce_locate(compute->google->metadata, &compute->place, err);
}

char *compute_url(const Compute *compute, const char *path) {
    auto_free char *whole = str_printf("compute/v1/projects/%s/%s", compute->place.project, path);

    return path_join(compute->base, whole);
}

int compute_call(Compute *compute, const char *action, const char *path, json_object *body, RestReply *reply,
                 Error *err) {
    auto_free char *url = compute_url(compute, path);
    auto_free char *resource = str_ndup(path, strcspn(path, "?"));
    const RestRequest request = { action, resource, { .method = body ? "POST" : "GET", .url = url }, body };

    return rest_send_json(compute->google->rest, &request, reply, err);
}

int compute_get_self(Compute *compute, const char *fields, RestReply *reply, Error *err) {
    const GcePlace *place = &compute->place;
    auto_free char *encoded = percent_encode(fields, "");
    auto_free char *path =
        str_printf("zones/%s/instances/%s?fields=id%%2C%s", place->zone, place->name, encoded);

    int r = compute_call(compute, "compute.instances.get", path, NULL, reply, err);
    if (r >= 0 && !str_eq(json_get_string(reply->json, "id"), place->id))
        return error_set(err, -EBADMSG, "compute.instances.get on %s: the reply is not about this VM",
                         place->name);
    return r;
}

const char *compute_last_name(const char *url) {
    const char *slash = url ? strrchr(url, '/') : NULL;

    return slash ? slash + 1 : url ?: "";
}

bool compute_is_within(const char *url, const char *area) {
    const char *rest = str_after(compute_last_name(url), area);

    return rest && (rest[0] == '\0' || rest[0] == '-');
}

static int check_reached(const ComputeSearch *search, const char *scope, Error *err) {
    if (search->must_reach && compute_is_within(scope, search->must_reach))
        return error_set(err, -EAGAIN, "%.80s did not answer", scope);
    return 0;
}

static int gather_page(json_object *page, void *context, Error *err) {
    Collector *collector = context;
    json_object *scopes = json_get_object(page, "items");
    size_t before = json_count(collector->found);

    if (!str_ends_with(json_get_string(page, "kind") ?: "", "AggregatedList"))
        return error_set(err, -EBADMSG, "the reply is not a listing");
    JSON_FOR_EACH (scope, json_get_array(page, "unreachables"))
        if (check_reached(collector->search, json_as_string(scope), err) < 0)
            return -EAGAIN;
    if (!scopes)
        return 0;

    json_object_object_foreach (scopes, scope, content) {
        const char *warning = json_get_string(json_get_object(content, "warning"), "code");
        if (str_eq(warning, "UNREACHABLE") && check_reached(collector->search, scope, err) < 0)
            return -EAGAIN;
        JSON_FOR_EACH (item, json_get_array(content, collector->search->kind)) {
            collector->weight += json_weight(item);
            if (collector->weight > JSON_WEIGHT_MAX)
                return error_set(err, -E2BIG, "the listing has more than %d values", JSON_WEIGHT_MAX);
            json_append(collector->found, json_object_get(item));
        }
    }
    return (int) (json_count(collector->found) - before);
}

int compute_search(Compute *compute, const ComputeSearch *search, json_object *found, Error *err) {
    auto_free char *wanted = str_printf("kind,nextPageToken,unreachables,items/*/warning/code,items/*/%s(%s)",
                                        search->kind, search->fields);
    auto_free char *fields = percent_encode(wanted, "");
    auto_free char *filter = percent_encode(search->filter, "");

    /* Without partial success, an outage anywhere in the world would fail the call. */
    auto_free char *path = str_printf("aggregated/%s?returnPartialSuccess=true&filter=%s&fields=%s",
                                      search->kind, filter, fields);
    auto_free char *url = compute_url(compute, path);
    auto_free char *resource = str_printf("projects/%s", compute->place.project);
    const GoogleListing listing = {
        .google = compute->google,
        .request = { search->action, resource, { .url = url } },
        .visit = gather_page,
        .context = &(Collector){ search, found },
    };
    return google_list(listing, err);
}

static bool is_label_text(const char *text) {
    return str_only(text, GCE_NAME "_") && strlen(text) <= LABEL_SIZE_MAX;
}

int compute_label_filter(const char *pair, char **ret, Error *err) {
    auto_free char *key = str_ndup(pair, strcspn(pair, "="));
    const char *value = str_after(pair + strlen(key), "=") ?: "";

    if (!is_label_text(key) || !is_label_text(value))
        return error_permanent(
            err, -EINVAL,
            "on GCE, a label's key and value are each 1 to %d lower-case letters, digits, _ and -",
            LABEL_SIZE_MAX);
    *ret = str_printf("labels.%s = \"%s\"", key, value);
    return 0;
}
