#include "cloud/aws/listing.h"

#include "cloud/pages.h"

static int read_page(void *context, char **token, Error *err) {
    const AwsListing *listing = context;
    auto_strlist StrList parameters = { 0 };
    auto_aws_reply AwsReply reply = { 0 };
    auto_xml Xml *root = NULL;
    AwsQuery query = listing->query;

    query.reply_limit = 4 * MIB;
    strlist_extend(&parameters, query.parameters);
    if (*token)
        strlist_extend(&parameters, STRLIST("NextToken", *token));
    query.parameters = &parameters;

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

int aws_list(Aws *aws, AwsListing listing, Error *err) {
    listing.aws = aws;
    return pages_read(listing.query.action, 0, read_page, &listing, err);
}

/* The query's resource is the filter's name. */
static int ec2_list(Aws *aws, AwsListing listing, const StrList *values, const char *page_size, Error *err) {
    auto_strlist StrList parameters = { 0 };

    strlist_extend(&parameters, STRLIST("MaxResults", page_size, "Filter.1.Name", listing.query.resource));
    for (size_t i = 0; i < values->count; i++) {
        auto_buffer Buffer literal = { 0 };

        for (const char *p = values->items[i]; *p; p++)
            buffer_printf(&literal, "%s%c", strchr("*?\\", *p) ? "\\" : "", *p);
        strlist_addf(&parameters, "Filter.1.Value.%zu", i + 1);
        strlist_add(&parameters, buffer_text(&literal));
    }
    listing.query.parameters = &parameters;
    listing.token = "nextToken";
    return aws_list(aws, listing, err);
}

int ec2_list_instances(Aws *aws, const char *filter, const StrList *values, AwsVisit visit, void *context,
                       Error *err) {
    const AwsListing listing = {
        .query = { "ec2:DescribeInstances", filter },
        .list = "reservationSet",
        .nested = "instancesSet/item",
        .visit = visit,
        .context = context,
    };

    /* EC2 may cut its pages before it filters them. Only a filter by id bounds the size of a page. */
    return ec2_list(aws, listing, values, str_eq(filter, "instance-id") ? "1000" : "200", err);
}

int ec2_list_volumes(Aws *aws, const char *filter, const char *value, AwsVisit visit, void *context,
                     Error *err) {
    const AwsListing listing = {
        .query = { "ec2:DescribeVolumes", filter }, .list = "volumeSet", .visit = visit, .context = context
    };

    return ec2_list(aws, listing, STRLIST(value), "500", err);
}

const char *ec2_tag_value(const Xml *item, const char *key) {
    for (const Xml *tag = xml_find(item, "tagSet/item"); tag; tag = xml_next(tag))
        if (str_eq(xml_text(tag, "key"), key))
            return xml_text(tag, "value");
    return NULL;
}
