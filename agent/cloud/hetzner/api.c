#include "cloud/hetzner/api.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "cloud/hetzner/config.h"
#include "cloud/hetzner/metadata.h"
#include "cloud/pages.h"

#define API_ADDRESS "https://api.hetzner.cloud"

/* All clients of a project share 3,600 requests an hour, and the operator needs some most when nodes are
 * stuck. So once half are spent, each call puts this process's next series off by so much. */
#define PAUSE_FOR_EACH_CALL (10 * SECOND)

static int read_token(void *context, char **ret_token, Usec *ret_lifetime, Error *err) {
    const char *path = hetzner_config(((const Hetzner *) context)->config)->token_file;
    auto_buffer Buffer text = { 0 };

    int r = file_read(path, 4 * KIB, &text, err);
    if (r == -ENOENT)
        return error_permanent(err, -ENOKEY, "no Hetzner API token: put one of this project's into %s", path);
    if (r < 0)
        return r;

    *ret_token = str_trim(str_dup(str_skip_bom(buffer_text(&text))));
    *ret_lifetime = MINUTE;
    return str_only(*ret_token, LETTERS DIGITS "-._")
               ? 0
               : error_permanent(err, -EINVAL, "%s must hold a Hetzner API token and nothing else", path);
}

static void interpret(RestReply *reply) {
    reply->transient |= STR_IN(reply->code, "locked", "maintenance", "resource_unavailable");
}

static const RestDialect dialect = { read_token, interpret, .denial_patience = 0 };

Hetzner *hetzner_new(const Config *config) {
    Hetzner *api = NEW(Hetzner);

    *api = (Hetzner){ .config = config, .rest = rest_new(&dialect, api) };
    return api;
}

void hetzner_free(Hetzner *api) {
    rest_free(api->rest);
    free(api->own_id);
    json_object_put(api->own);
    free(api);
}

HetznerId hetzner_id(json_object *number) {
    HetznerId id = { "" };

    if (json_object_is_type(number, json_type_int) && hetzner_is_id(json_text(number)))
        STR_COPY(id.text, json_text(number));
    return id;
}

HetznerId hetzner_id_at(json_object *record, const char *key) {
    return hetzner_id(json_object_object_get(record, key));
}

static void note_allowance(Hetzner *api, const HttpReply *reply) {
    uint64_t limit = 0, remaining = 0;

    if (str_to_u64(http_reply_header(reply, "RateLimit-Limit") ?: "", &limit) &&
        str_to_u64(http_reply_header(reply, "RateLimit-Remaining") ?: "", &remaining) &&
        remaining < limit / 2)
        api->paused_until = MAX(api->paused_until, clock_now()) + PAUSE_FOR_EACH_CALL;
}

int hetzner_call(Hetzner *api, const char *action, const char *path, json_object *body, RestReply *reply,
                 Error *err) {
    auto_free char *root = path_join(hetzner_config(api->config)->endpoint ?: API_ADDRESS, "v1");
    auto_free char *url = path_join(root, path);
    auto_free char *resource = str_ndup(path, strcspn(path, "?"));
    const RestRequest request = { action, resource, { .method = body ? "POST" : "GET", .url = url }, body };

    int r = rest_send_json(api->rest, &request, reply, err);
    note_allowance(api, &reply->http);
    return r;
}

int hetzner_get(Hetzner *api, const char *kind, const char *id, json_object **ret, Error *err) {
    auto_free char *path = str_printf("%ss/%s", kind, id);
    auto_rest_reply RestReply reply = { 0 };

    *ret = NULL;
    int r = hetzner_call(api, "GET", path, NULL, &reply, err);
    if (r < 0)
        return reply.http.status == 404 && str_eq(reply.code, "not_found") ? 0 : r;

    json_object *record = json_get_object(reply.json, kind);
    if (!str_eq(hetzner_id_at(record, "id").text, id))
        return error_set(err, -EBADMSG, "GET on %s: the reply is not about that %s", path, kind);
    *ret = json_object_get(record);
    return 0;
}

int hetzner_begin(Hetzner *api, Error *err) {
    if (clock_left(api->paused_until) > 0)
        return error_set(err, -EBUSY,
                         "asking Hetzner less often, since the project is short of API requests");

    json_object_put(TAKE(api->own));
    int r = api->own_id ? 0 : hetzner_own_id(api->config, &api->own_id, err);
    if (r >= 0)
        r = hetzner_get(api, "server", api->own_id, &api->own, err);
    if (r >= 0 && !api->own)
        return error_set(err, -EAGAIN,
                         "Hetzner does not show this server, %s; is the token in %s of another project?",
                         api->own_id, hetzner_config(api->config)->token_file);
    return r;
}

bool hetzner_is_label(const char *pair) {
    auto_free char *key = str_ndup(pair, strcspn(pair, "="));
    const char *value = str_after(pair + strlen(key), "=");

    return str_only(key, LETTERS DIGITS "-._/") && value &&
           (!value[0] || str_only(value, LETTERS DIGITS "-._"));
}

typedef struct Listing {
    Hetzner *api;
    const char *collection, *selector;
    json_object *out;
    uint64_t total; /* as the first page had it */
} Listing;

static int read_page(void *context, char **page, Error *err) {
    Listing *listing = context;
    auto_free char *path = str_printf("%s?label_selector=%s&sort=id:asc&per_page=50&page=%s",
                                      listing->collection, listing->selector, *page ?: "1");
    auto_rest_reply RestReply reply = { 0 };

    int r = hetzner_call(listing->api, "GET", path, NULL, &reply, err);
    if (r < 0)
        return r;

    json_object *entries = json_get_array(reply.json, listing->collection);
    json_object *pagination = json_get_object(json_get_object(reply.json, "meta"), "pagination");
    if (!entries || !pagination)
        return error_set(err, -EBADMSG, "GET on %s: the reply is no listing", listing->collection);
    JSON_FOR_EACH (entry, entries) {
        if (!hetzner_id_at(entry, "id").text[0])
            return error_set(err, -EBADMSG, "GET on %s: an entry has no id", listing->collection);
        json_append(listing->out, json_object_get(entry));
    }

    /* Pages go by position, so a deletion moves an entry onto a page that has been read already. */
    uint64_t total = json_get_u64(pagination, "total_entries");
    if (*page && total != listing->total)
        return error_set(err, -EAGAIN, "GET on %s: the listing changed while it was read",
                         listing->collection);
    listing->total = total;
    str_replace(page, hetzner_id_at(pagination, "next_page").text);
    return (int) json_count(entries);
}

int hetzner_list(Hetzner *api, const char *kind, const char *label, json_object *out, Error *err) {
    auto_free char *collection = str_printf("%ss", kind);
    auto_free char *selector = percent_encode(label, "");

    if (!hetzner_is_label(label))
        return error_permanent(err, -EINVAL,
                               "a label on Hetzner is KEY=VALUE, of letters, digits, '-', '.' and '_'");
    return pages_read(collection, 0, read_page, &(Listing){ api, collection, selector, out }, err);
}
