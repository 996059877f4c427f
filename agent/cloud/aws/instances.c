#include "cloud/aws/instances.h"

#include "base/memory.h"
#include "cloud/aws/autoscaling.h"
#include "cloud/aws/listing.h"
#include "node/address.h"

enum {
    IDS_PER_CALL = 100 /* EC2 takes 200 */
};

typedef struct Found {
    Vms *vms;
    StrList *grouped;
} Found;

static VmState state_of(const char *name) {
    if (str_eq(name, "terminated") || str_eq(name, "shutting-down"))
        return VM_TERMINATED;
    if (str_eq(name, "stopped") || str_eq(name, "stopping"))
        return VM_STOPPED;
    return VM_RUNNING; /* also a state that is new to us, which must not count as gone */
}

static int visit_instance(const Xml *item, void *context, Error *err) {
    Found *found = context;
    const char *id = xml_text(item, "instanceId");
    const char *address = xml_text(item, "privateIpAddress") ?: xml_text(item, "ipv6Address");

    if (str_empty(id))
        return error_set(err, -EBADMSG, "ec2:DescribeInstances: an instance has no id");

    Vm *vm = APPEND(found->vms);
    STR_COPY(vm->id, id);
    STR_COPY(vm->address, address && address_is_literal(address) ? address : "");
    vm->state = state_of(xml_text(item, "instanceState/name"));
    if (vm->state != VM_TERMINATED && ec2_tag_value(item, AWS_GROUP_TAG))
        strlist_add(found->grouped, id);
    return 0;
}

/* Always by filter: naming one unknown id outright fails the whole call. */
static int describe(Aws *aws, const Config *config, const char *filter, const StrList *values, Found *found,
                    Error *err) {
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
        .context = found,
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
    r = describe(aws, config, "instance-id", &ids, &(Found){ &listed, grouped }, err);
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
    auto_free char *filter = str_printf("tag:%s", key);
    auto_strlist StrList values = { 0 };

    strlist_add(&values, value);
    return describe(aws, config, filter, &values, &(Found){ out, grouped }, err);
}
