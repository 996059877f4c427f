/* Describe calls, whose replies come in pages. */
#pragma once

#include "cloud/aws/client.h"
#include "io/xml.h"

typedef struct AwsListing {
    AwsQuery query;
    const char *list, *token; /* paths below the reply's root: the items' parent, and the next page's token */
    const char *nested;       /* if set, each item is a group, and this the path to its entries */
    int (*visit)(const Xml *item, void *context, Error *err);
    void *context;
    Aws *aws; /* set by aws_list() */
} AwsListing;

/* Visits every entry, as pages_read() does, in pages of up to 4 MiB. A reply without the list is an error. */
int aws_list(Aws *aws, const AwsListing *listing, Error *err);

AwsQuery ec2_query(const Config *config, const char *action, const char *resource,
                   const char *const *parameters);

/* Appends the one filter to EC2 parameters (name, value, ...). EC2 gets the values as plain text, not as
 * patterns. */
void ec2_add_filter(StrList *parameters, const char *name, const StrList *values);

/* Lends the value of a tag of an EC2 instance or volume; NULL if it has none. */
const char *ec2_tag_value(const Xml *item, const char *key);
