#include "cloud/aws/tags.h"

#include "cloud/aws/listing.h"

static int tags_from_metadata(Imds *imds, const StrList *keys, StrList *values, Error *err) {
    FOR_EACH (key, keys) {
        auto_free char *item = path_join("meta-data/tags/instance", *key);
        auto_buffer Buffer value = { 0 };

        int r = imds_get(imds, item, true, &value, err);
        if (r < 0)
            return r;
        strlist_add(values, buffer_text(&value));
    }
    return 0;
}

int ec2_tags(Aws *aws, const char *instance_id, const StrList *keys, StrList *values, Error *err) {
    const AwsQuery query = { "ec2:DescribeInstances", instance_id, STRLIST("InstanceId.1", instance_id) };
    auto_aws_reply AwsReply reply = { 0 };
    auto_xml Xml *root = NULL;

    int r = aws_query(aws, &query, &reply, err);
    if (r < 0)
        return r;
    r = xml_parse(buffer_text(&reply.http.body), reply.http.body.size, &root, err);
    if (r < 0)
        return error_wrap(err, r, "%s", query.action);

    const Xml *instance = xml_find(root, "reservationSet/item/instancesSet/item");
    if (!instance)
        return error_set(err, -EAGAIN, "EC2 does not list %s yet", instance_id);
    FOR_EACH (key, keys) {
        const char *value = ec2_tag_value(instance, *key);
        if (!value)
            return error_set(err, -ESRCH, "the instance has no tag %s", *key);
        strlist_add(values, value);
    }
    return 0;
}

int aws_own_tags(Aws *aws, const char *instance_id, const StrList *keys, StrList *values, Error *err) {
    strlist_clear(values);
    int r = tags_from_metadata(aws_imds(aws), keys, values, err);
    if (r != -ENOENT)
        return r;

    strlist_clear(values);
    return ec2_tags(aws, instance_id, keys, values, err);
}
