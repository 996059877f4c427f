#include "cloud/gce/metadata.h"

#include "cloud/metadata.h"

#define METADATA_TIMEOUT (5 * SECOND)
#define METADATA_VALUE_MAX (256 * KIB)

static int exchange(const char *server, const char *item, const char *value, bool twice, HttpReply *reply,
                    Error *err) {
    auto_free char *path = path_join("computeMetadata/v1", item);
    auto_free char *url = path_join(server ?: METADATA_ADDRESS, path);
    const HttpRequest request = {
        .method = value ? "PUT" : "GET",
        .url = url,
        .headers = STRLIST("Metadata-Flavor: Google"),
        .body = value,
        .body_size = value ? strlen(value) : 0,
        .timeout = METADATA_TIMEOUT,
        .reply_limit = METADATA_VALUE_MAX,
    };
    int r = metadata_send(&request, twice, reply, err);
    if (r < 0)
        return r;

    bool is_google = str_eq(http_reply_header(reply, "Metadata-Flavor"), "Google");
    if (is_google && reply->status == 200)
        return 0;
    r = !is_google ? -EIO : reply->status == 404 ? -ENOENT : reply->status == 403 ? -EPERM : -EIO;
    return error_set(err, r, "metadata service: HTTP %ld for %s%s", reply->status, item,
                     is_google ? "" : ", without Google's Metadata-Flavor header");
}

int gce_metadata_get(const char *server, const char *item, bool twice, Buffer *out, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = exchange(server, item, NULL, twice, &reply, err);
    if (r >= 0)
        buffer_add(out, buffer_text(&reply.body), reply.body.size);
    return r;
}

int gce_metadata_put(const char *server, const char *item, const char *value, Error *err) {
    auto_reply HttpReply reply = { 0 };

    return exchange(server, item, value, false, &reply, err);
}

int gce_metadata_word(const char *server, const char *item, const char *characters, char *out, size_t size,
                      Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = gce_metadata_get(server, item, true, &text, err);
    if (r < 0)
        return r;

    auto_free char *word = str_trim(buffer_take(&text));
    if (!str_only(word, characters) || strlen(word) >= size)
        return error_set(err, -EBADMSG, "metadata service: %s is malformed", item);
    str_copy(out, size, word);
    return 0;
}

/* An item of the form projects/NUMBER/..., piece by piece. */
static int get_path(const char *server, const char *item, StrList *pieces, Error *err) {
    char path[256];

    int r = gce_metadata_word(server, item, LETTERS DIGITS "-/", path, sizeof(path), err);
    if (r < 0)
        return r;
    strlist_split(pieces, path, "/");
    if (pieces->count < 4 || !str_eq(pieces->items[0], "projects") || !str_only(pieces->items[1], DIGITS))
        return error_set(err, -EBADMSG, "metadata service: %s is malformed", item);
    return 0;
}

int gce_locate(const char *server, GcePlace *ret, Error *err) {
    auto_strlist StrList zone = { 0 };
    GcePlace place = { 0 };

    int r = gce_metadata_word(server, "instance/id", DIGITS, place.id, sizeof(place.id), err);
    if (r >= 0)
        r = gce_metadata_word(server, "instance/name", GCE_NAME, place.name, sizeof(place.name), err);
    if (r >= 0)
        r = get_path(server, "instance/zone", &zone, err);
    if (r < 0)
        return r;

    const char *name = zone.items[3], *last_dash = strrchr(name, '-');
    if (!last_dash)
        return error_set(err, -EBADMSG, "metadata service: instance/zone is malformed");
    STR_COPY(place.project, zone.items[1]);
    STR_COPY(place.zone, name);
    STR_FORMAT(place.region, "%.*s", (int) (last_dash - name), name);
    *ret = place;
    return 0;
}

int gce_own_group(const char *server, char **ret, Error *err) {
    auto_strlist StrList path = { 0 };

    /* Other tools write this key too. */
    int r = get_path(server, "instance/attributes/created-by", &path, err);
    if (r < 0 && r != -ENOENT && r != -EBADMSG)
        return r;
    if (r < 0 || path.count != 6 || !str_eq(path.items[4], "instanceGroupManagers"))
        return error_permanent(
            err, -ESRCH, "this VM is in no managed instance group; list addresses or tag:KEY=VALUE instead");
    *ret = str_printf("%s/%s/instanceGroupManagers/%s", path.items[2], path.items[3], path.items[5]);
    return 0;
}
