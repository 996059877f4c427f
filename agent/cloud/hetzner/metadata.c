#include "cloud/hetzner/metadata.h"

#include "cloud/metadata.h"
#include "node/address.h"

/* Terraform, for one, attaches the private network when the server has already begun to boot. */
#define NETWORK_PATIENCE (30 * SECOND)

bool hetzner_is_id(const char *text) {
    return text && text[0] != '0' && str_only(text, DIGITS) && strlen(text) <= 18;
}

static int get(const Config *config, const char *item, Buffer *out, Error *err) {
    auto_free char *path = path_join("hetzner/v1", item);
    auto_free char *url = path_join(config->endpoints.metadata ?: METADATA_ADDRESS, path);
    const HttpRequest request = { .url = url, .timeout = 5 * SECOND, .reply_limit = 128 * KIB };
    auto_reply HttpReply reply = { 0 };

    int r = metadata_send(&request, true, &reply, err);
    if (r < 0)
        return r;
    if (reply.status != 200 && reply.status != 204)
        return error_set(err, -EIO, "metadata service: HTTP %ld for %s", reply.status, item);
    buffer_add(out, buffer_text(&reply.body), reply.body.size);
    return 0;
}

static int get_word(const Config *config, const char *item, const char *characters, char **ret, Error *err) {
    auto_buffer Buffer text = { 0 };

    int r = get(config, item, &text, err);
    if (r < 0)
        return r;

    auto_free char *word = str_trim(buffer_take(&text));
    if (!str_only(word, characters) || strlen(word) > 32)
        return error_set(err, -EBADMSG, "metadata service: %s is malformed", item);
    str_replace(ret, word);
    return 0;
}

int hetzner_own_id(const Config *config, char **ret, Error *err) {
    return get_word(config, "metadata/instance-id", DIGITS, ret, err);
}

/* The list is YAML, with one field on each line. This gives the field's value in the first entry. */
static char *field_of_first(const Buffer *list, const char *name) {
    auto_strlist StrList lines = { 0 };

    strlist_split(&lines, buffer_text(list), "\r\n");
    FOR_EACH (line, &lines) {
        const char *value = str_after(*line + strspn(*line, "- "), name);
        if (value)
            return str_trim(str_dup(value));
    }
    return NULL;
}

int hetzner_identify(const Config *config, Node *node, Error *err) {
    auto_buffer Buffer networks = { 0 };

    int r = hetzner_own_id(config, &node->id, err);
    if (r >= 0)
        r = get_word(config, "metadata/region", LOWER_CASE DIGITS "-", &node->region, err);
    if (r >= 0)
        r = get(config, "metadata/private-networks", &networks, err);
    if (r < 0)
        return r;

    auto_free char *address = field_of_first(&networks, "ip:");
    auto_free char *network = field_of_first(&networks, "network_id:");
    if (address && !(address_is_literal(address) && hetzner_is_id(network)))
        return error_set(err, -EBADMSG, "metadata service: the list of private networks is malformed");
    if (!address && clock_now() - node->began < MIN(NETWORK_PATIENCE, config->node.timeout / 4))
        return error_set(err, -EAGAIN, "this server has no private network yet");

    /* Nothing tells a server its project. But a network has one project, and only that one's servers. */
    auto_free char *account = address ? str_printf("network-%s", network) : NULL;
    str_replace(&node->account, account);
    str_replace(&node->platform_address, address);
    return 0;
}

int hetzner_user_data(const Config *config, Buffer *out, Error *err) {
    return get(config, "userdata", out, err);
}
