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

static bool is_instance_id(const char *id) {
    const char *digits = str_after(id, "i-");

    return digits && str_only(digits, HEX_DIGITS) && (strlen(digits) == 8 || strlen(digits) == 17);
}

static int look_up_batch(Aws *aws, Vms *vms, StrList *grouped, Error *err) {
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
    r = ec2_list_instances(aws, "instance-id", &ids, visit_instance, &(Found){ &listed, grouped }, err);
    return r < 0 ? r : vms_take_listing(vms, &listed, own_id, err);
}

int ec2_look_up(Aws *aws, Vms *vms, StrList *grouped, Error *err) {
    int r = 0;

    for (size_t done = 0; r >= 0 && done < vms->count; done += IDS_PER_CALL)
        r = look_up_batch(aws, &(Vms){ vms->items + done, MIN(vms->count - done, IDS_PER_CALL) }, grouped,
                          err);
    return r;
}

int ec2_list_tagged(Aws *aws, const char *key, const char *value, Vms *out, StrList *grouped, Error *err) {
    auto_free char *filter = str_printf("tag:%s", key);

    return ec2_list_instances(aws, filter, STRLIST(value), visit_instance, &(Found){ out, grouped }, err);
}
