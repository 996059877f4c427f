#include "cloud/aws/listing.h"

#include "cloud/aws/config.h"
#include "cloud/pages.h"

static int read_page(void *context, char **token, Error *err) {
    const AwsListing *listing = context;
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

    int r = aws_query(listing->aws, &query, &reply, err);
    if (r < 0)
        return r;
    r = xml_parse(buffer_text(&reply.http.body), reply.http.body.size, &root, err);
    if (r < 0)
        return error_set(err, r, "%s: %s", query.action, err->text);

    const Xml *list = xml_find(root, listing->list);
    if (!list)
        return error_set(err, -EBADMSG, "%s: the reply holds no list", query.action);

    int count = 0;
    for (const Xml *outer = list->first_child; outer; outer = xml_next(outer)) {
        const Xml *first = listing->nested ? xml_find(outer, listing->nested) : outer;
        for (const Xml *item = first; item; item = listing->nested ? xml_next(item) : NULL, count++)
            if ((r = listing->visit(item, listing->context, err)) < 0)
                return r;
    }
    str_replace(token, xml_text(root, listing->token));
    return count;
}

int aws_list(Aws *aws, const AwsListing *listing, Error *err) {
    AwsListing own = *listing;

    own.aws = aws;
    return pages_read(own.query.action, 0, read_page, &own, err);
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
