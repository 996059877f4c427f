#include "cloud/aws/imds.h"

#include "cloud/aws/endpoint.h"
#include "cloud/metadata.h"
#include "node/address.h"

#define IMDS_TIMEOUT (3 * SECOND)
#define IMDS_REPLY_MAX (128 * KIB)

void imds_clear(Imds *imds) {
    free(TAKE(imds->token));
}

static int exchange(const Imds *imds, const char *method, const char *item, const char *header, bool twice,
                    HttpReply *reply, Error *err) {
    auto_free char *path = path_join("latest", item);
    auto_free char *url = path_join(imds->config->endpoints.metadata ?: METADATA_ADDRESS, path);
    const HttpRequest request = {
        .method = method,
        .url = url,
        .headers = STRLIST(header),
        .timeout = IMDS_TIMEOUT,
        .reply_limit = IMDS_REPLY_MAX,
    };
    return metadata_send(&request, twice, reply, err);
}

static int fetch_token(Imds *imds, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r =
        exchange(imds, "PUT", "api/token", "X-aws-ec2-metadata-token-ttl-seconds: 21600", false, &reply, err);
    if (r < 0)
        return r;
    if (reply.status != 200)
        return error_set(err, -EIO, "metadata service: HTTP %ld instead of a token%s", reply.status,
                         reply.status == 403 ? "; is it switched off for this instance?" : "");

    auto_free char *token = str_trim(buffer_take(&reply.body));
    if (!str_only(token, LETTERS DIGITS "+/=-_."))
        return error_set(err, -EBADMSG, "metadata service: the reply is not a token");
    imds->token = TAKE(token);
    return 0;
}

static int get_with_token(Imds *imds, const char *item, bool twice, HttpReply *reply, Error *err) {
    int r = imds->token ? 0 : fetch_token(imds, err);
    if (r < 0)
        return r;

    auto_free char *header = str_printf("X-aws-ec2-metadata-token: %s", imds->token);
    r = exchange(imds, "GET", item, header, twice, reply, err);
    if (r >= 0 && reply->status == 401)
        free(TAKE(imds->token));
    return r;
}

int imds_get(Imds *imds, const char *item, bool twice, Buffer *out, Error *err) {
    auto_reply HttpReply reply = { 0 };

    int r = get_with_token(imds, item, twice, &reply, err);
    if (r >= 0 && reply.status == 401)
        r = get_with_token(imds, item, twice, &reply, err);
    if (r < 0)
        return r;
    if (reply.status != 200)
        return error_set(err, reply.status == 404 ? -ENOENT : -EIO, "metadata service: HTTP %ld for %s",
                         reply.status, item);
    buffer_add(out, reply.body.data, reply.body.size);
    return 0;
}

int imds_get_optional(Imds *imds, const char *item, Buffer *out, Error *err) {
    auto_buffer Buffer always_there = { 0 };

    int r = imds_get(imds, item, true, out, err);
    if (r == -ENOENT) {
        /* A service that is still starting says 404 to everything. Believe only one that has just served
         * something else. */
        r = imds_get(imds, "meta-data/instance-id", false, &always_there, err);
        if (r < 0)
            return -EIO;
        r = imds_get(imds, item, true, out, err);
    }
    if (r == -ENOENT)
        return 0;
    return r < 0 ? r : 1;
}

int imds_identify(Imds *imds, Node *node, Error *err) {
    auto_buffer Buffer text = { 0 };
    auto_json json_object *document = NULL;

    int r = imds_get(imds, "dynamic/instance-identity/document", false, &text, err);
    if (r < 0)
        return r;
    r = json_parse_buffer(&text, &document, err);
    if (r < 0)
        return error_set(err, r, "metadata service: the identity document is not JSON");

    const char *id = json_get_string(document, "instanceId"), *region = json_get_string(document, "region");
    const char *address = json_get_string(document, "privateIp") ?: json_get_string(document, "privateIPv4Address") ?: json_get_string(document, "primaryIPv6Address");
    const char *account = json_get_string(document, "accountId");
    if (!id || !str_only(id, LETTERS DIGITS "-") || strlen(id) > 63 || !aws_region_is_valid(region))
        return error_set(err, -EBADMSG,
                         "metadata service: the identity document names no instance or region");

    str_replace(&node->id, id);
    str_replace(&node->region, region);
    str_replace(&node->account,
                account && str_only(account, DIGITS) && strlen(account) <= 63 ? account : NULL);
    str_replace(&node->platform_address, address && address_is_literal(address) ? address : NULL);
    return 0;
}
