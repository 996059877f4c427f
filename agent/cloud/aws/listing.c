#include "cloud/aws/listing.h"

#include "cloud/aws/config.h"

enum {
    PAGE_COUNT_MAX = 200,
    ENTRY_COUNT_MAX = 100000
};

/* Replaces *token with that of the next page, or NULL. */
static int read_page(Aws *aws, const AwsListing *listing, char **token, Error *err) {
    auto_strlist StrList parameters = { 0 };
    auto_aws_reply AwsReply reply = { 0 };
    auto_xml Xml *root = NULL;
    AwsQuery query = listing->query;

    query.reply_limit = 4 * MIB;
    if (*token) {
        for (const char *const *word = query.parameters; *word; word++)
            strlist_add(&parameters, *word);
        strlist_add(&parameters, "NextToken");
        strlist_add(&parameters, *token);
        query.parameters = (const char *const *) parameters.items;
    }

    int r = aws_query(aws, &query, &reply, err);
    if (r < 0)
        return r;
    r = xml_parse(buffer_text(&reply.http.body), reply.http.body.size, &root, err);
    if (r < 0)
        return error_set(err, r, "%s: %s", query.action, err->text);

    const Xml *list = xml_find(root, listing->list);
    if (!list)
        return error_set(err, -EBADMSG, "%s: the reply holds no list", query.action);
    for (const Xml *item = list->first_child; item && r >= 0; item = xml_next(item))
        r = listing->visit(item, listing->context, err);

    const char *next = xml_text(root, listing->token);
    str_replace(token, str_empty(next) ? NULL : next);
    return r;
}

int aws_list(Aws *aws, const AwsListing *listing, Error *err) {
    auto_free char *token = NULL;

    for (unsigned page = 0; page < PAGE_COUNT_MAX; page++) {
        int r = read_page(aws, listing, &token, err);
        if (r < 0 || !token)
            return r;
    }
    return error_set(err, -E2BIG, "%s: the reply has more than %d pages", listing->query.action,
                     PAGE_COUNT_MAX);
}

int aws_check_room(size_t count, Error *err) {
    if (count >= ENTRY_COUNT_MAX)
        return error_set(err, -E2BIG, "AWS's listing has more than %d entries", ENTRY_COUNT_MAX);
    return 0;
}

AwsQuery ec2_query(const Config *config, const char *action, const char *resource,
                   const char *const *parameters) {
    return (AwsQuery){ action, resource, "2016-11-15", aws_config(config)->ec2, parameters };
}

void ec2_add_filter(StrList *parameters, const char *name, const StrList *values) {
    strlist_add(parameters, "Filter.1.Name");
    strlist_add(parameters, name);
    for (size_t i = 0; i < values->count; i++) {
        auto_buffer Buffer literal = { 0 };

        for (const char *p = values->items[i]; *p; p++)
            buffer_printf(&literal, "%s%c", strchr("*?\\", *p) ? "\\" : "", *p);
        strlist_addf(parameters, "Filter.1.Value.%zu", i + 1);
        strlist_add(parameters, buffer_text(&literal));
    }
}

const char *ec2_tag_value(const Xml *item, const char *key) {
    for (const Xml *tag = xml_find(item, "tagSet/item"); tag; tag = xml_next(tag))
        if (str_eq(xml_text(tag, "key"), key))
            return xml_text(tag, "value");
    return NULL;
}
