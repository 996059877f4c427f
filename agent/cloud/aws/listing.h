/* Describe calls, whose replies come in pages. */
#pragma once

#include "cloud/aws/client.h"
#include "io/xml.h"

typedef int (*AwsVisit)(const Xml *item, void *context, Error *err);

typedef struct AwsListing {
    AwsQuery query;
    const char *list, *token; /* paths below the reply's root: the items' parent, and the next page's token */
    const char *nested;       /* if set, each item is a group, and this the path to its entries */
    AwsVisit visit;
    void *context;
    Aws *aws; /* set by aws_list() */
} AwsListing;

/* Visits every entry, as pages_read() does, in pages of up to 4 MiB. A reply without the list is an error. */
int aws_list(Aws *aws, AwsListing listing, Error *err);

/* These take one filter, whose values EC2 gets as plain text, not as patterns. Naming an unknown id outright
 * would fail the whole call. */
int ec2_list_instances(Aws *aws, const char *filter, const StrList *values, AwsVisit visit, void *context,
                       Error *err);
int ec2_list_volumes(Aws *aws, const char *filter, const char *value, AwsVisit visit, void *context,
                     Error *err);

/* Lends the value of a tag of an EC2 instance or volume; NULL if it has none. */
const char *ec2_tag_value(const Xml *item, const char *key);
