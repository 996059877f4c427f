#include "cloud/aws/instances.h"

#include "base/memory.h"
#include "cloud/aws/autoscaling.h"
#include "cloud/aws/listing.h"
#include "node/address.h"

enum {
    IDS_PER_CALL = 100 /* EC2 takes 200 */
};

typedef struct Harvest {
    Vms *vms;
    const char *key, *value; /* a tag to look for; any value if that is NULL */
    StrList *tagged;         /* gets the ids of the instances that have it, but for terminated ones */
} Harvest;

static VmState state_of(const char *name) {
    if (str_eq(name, "terminated") || str_eq(name, "shutting-down"))
        return VM_TERMINATED;
    if (str_eq(name, "stopped") || str_eq(name, "stopping"))
        return VM_STOPPED;
    return VM_RUNNING; /* also a state that is new to us, which must not count as gone */
}

static int visit_instance(const Xml *item, void *context, Error *err) {
    Harvest *harvest = context;
    const char *id = xml_text(item, "instanceId");
    const char *address = xml_text(item, "privateIpAddress") ?: xml_text(item, "ipv6Address");

    if (str_empty(id))
        return error_set(err, -EBADMSG, "ec2:DescribeInstances: an instance has no id");

    Vm *vm = APPEND(harvest->vms);
    STR_COPY(vm->id, id);
    STR_COPY(vm->address, address && address_is_literal(address) ? address : "");
    vm->state = state_of(xml_text(item, "instanceState/name"));

    const char *value = harvest->key ? ec2_tag_value(item, harvest->key) : NULL;
    if (value && vm->state != VM_TERMINATED && (!harvest->value || str_eq(value, harvest->value)))
        strlist_add(harvest->tagged, id);
    return 0;
}

/* Always by filter: naming one unknown id outright fails the whole call. */
static int describe(Aws *aws, const Config *config, const char *filter, const StrList *values,
                    Harvest *harvest, Error *err) {
    auto_strlist StrList parameters = { 0 };

    /* EC2 may cut its pages before it filters them. Only a filter by id bounds the size of a page. */
    strlist_add(&parameters, "MaxResults");
    strlist_add(&parameters, str_eq(filter, "instance-id") ? "1000" : "200");
    ec2_add_filter(&parameters, filter, values);
    const AwsListing listing = {
        .query = ec2_query(config, "ec2:DescribeInstances", filter, (const char *const *) parameters.items),
        .list = "reservationSet",
        .token = "nextToken",
        .nested = "instancesSet/item",
        .visit = visit_instance,
        .context = harvest,
    };
    return aws_list(aws, &listing, err);
}

static bool is_instance_id(const char *id) {
    const char *digits = str_after(id, "i-");

    return digits && str_only(digits, HEX_DIGITS) && (strlen(digits) == 8 || strlen(digits) == 17);
}

static int look_up_batch(Aws *aws, const Config *config, Vms *vms, StrList *grouped, Error *err) {
    auto_strlist StrList ids = { 0 };
    auto_vms Vms listed = { 0 };
    const char *own_id = NULL;

    FOR_EACH (vm, vms) {
        vm->state = is_instance_id(vm->id) ? VM_ABSENT : VM_UNKNOWN;
        if (vm->state == VM_ABSENT)
            strlist_add(&ids, vm->id);
    }
    if (ids.count == 0)
        return 0;

    int r = aws_instance_id(aws, &own_id, err);
    if (r < 0)
        return r;
    if (!strlist_has(&ids, own_id))
        strlist_add(&ids, own_id);
    r = describe(aws, config, "instance-id", &ids,
                 &(Harvest){ .vms = &listed, .key = AWS_GROUP_TAG, .tagged = grouped }, err);
    return r < 0 ? r : vms_take_listing(vms, &listed, own_id, err);
}

int ec2_look_up(Aws *aws, const Config *config, Vms *vms, StrList *grouped, Error *err) {
    int r = 0;

    for (size_t done = 0; r >= 0 && done < vms->count; done += IDS_PER_CALL)
        r = look_up_batch(aws, config, &(Vms){ vms->items + done, MIN(vms->count - done, IDS_PER_CALL) },
                          grouped, err);
    return r;
}

int ec2_list_tagged(Aws *aws, const Config *config, const char *key, const char *value, Vms *out,
                    StrList *grouped, Error *err) {
    Harvest harvest = { .vms = out, .key = AWS_GROUP_TAG, .tagged = grouped };
    auto_free char *filter = str_printf("tag:%s", key);
    auto_strlist StrList values = { 0 };

    strlist_add(&values, value);
    return describe(aws, config, filter, &values, &harvest, err);
}

int ec2_has_tag(Aws *aws, const Config *config, const char *id, const char *key, const char *value,
                Error *err) {
    auto_strlist StrList ids = { 0 };
    auto_strlist StrList tagged = { 0 };
    auto_vms Vms listed = { 0 };
    Harvest harvest = { .vms = &listed, .key = key, .value = value, .tagged = &tagged };

    strlist_add(&ids, id);
    int r = describe(aws, config, "instance-id", &ids, &harvest, err);
    if (r < 0)
        return r;
    if (listed.count == 0)
        return error_set(err, -EAGAIN, "EC2 does not list %s yet", id);
    return tagged.count > 0;
}
