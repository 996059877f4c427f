#include "volume/disk/selector.h"

#include <inttypes.h>

#include "io/json.h"
#include "volume/disk/hardware.h"

enum {
    SELECTOR_LENGTH_MAX = 1024,
    AZURE_LUN_MAX = 63,
    AZURE_DISK_NAME_MAX = 80,
    AZURE_FIRST_DATA_NSID = 2,
    UUID_LENGTH = 36,
    VIRTIO_SERIAL_LENGTH = 20,
};

/* Both sides are brought to one spelling, and then compared. */
typedef struct Form {
    const char *prefix, *example;
    char *(*canonical)(const char *value); /* NULL if the value is malformed */
    char *(*of_disk)(const Disk *disk);    /* NULL if the disk has no name of this form */
    bool (*also_matches)(const char *value, const Disk *disk);
} Form;

static char *any_text(const char *value) {
    return str_empty(value) ? NULL : str_dup(value);
}

static char *serial_of(const Disk *disk) {
    return str_dup(disk->serial);
}

static char *wwn_of(const Disk *disk) {
    return str_dup(disk->wwn);
}

static char *label_of(const Disk *disk) {
    return any_text(disk->label);
}

/* "sdf", "/dev/sdf" and "/dev/xvdf" are one slot. */
static char *aws_slot(const char *value) {
    const char *name = str_after(value, "/dev/") ?: value;
    const char *slot = str_after(name, "sd") ?: str_after(name, "xvd");

    return slot && str_only(slot, LOWER_CASE DIGITS) && strchr(LOWER_CASE, slot[0])
               ? str_printf("/dev/sd%s", slot)
               : NULL;
}

static char *aws_slot_of(const Disk *disk) {
    if (str_eq(disk->model, MODEL_EBS))
        return aws_slot(disk->namespace_note ?: disk->controller_note ?: "");
    return !disk->partition && str_after(disk->name, "xvd") ? aws_slot(disk->name) : NULL;
}

static char *aws_volume(const char *value) {
    return str_only(value, HEX_DIGITS) && (strlen(value) == 8 || strlen(value) == 17) ? str_dup(value) : NULL;
}

static char *aws_volume_of(const Disk *disk) {
    const char *id = disk->serial ? str_after(disk->serial, "vol-") ?: str_after(disk->serial, "vol") : NULL;

    return id ? aws_volume(id) : NULL;
}

static char *nothing_more(const char *value) {
    return value[0] ? NULL : str_dup("");
}

static char *instance_store_of(const Disk *disk) {
    return str_eq(disk->model, MODEL_INSTANCE_STORE) ? str_dup("") : NULL;
}

static char *azure_lun(const char *value) {
    uint64_t lun = 0;

    return str_to_u64(value, &lun) && lun <= AZURE_LUN_MAX ? str_printf("%" PRIu64, lun) : NULL;
}

static char *azure_disk_name(const char *value) {
    return str_only(value, LETTERS DIGITS "._-") && strlen(value) <= AZURE_DISK_NAME_MAX
               ? str_lower(str_dup(value))
               : NULL;
}

static char *never_shown(UNUSED const Disk *disk) {
    return NULL;
}

/* The OS and resource disks have the same LUNs as data disks, on other controllers. */
static bool is_azure_data_controller(const char *id) {
    const char *rest = id ? str_after(id, "{f8b3781") : NULL;

    return rest && rest[0] >= 'b' && rest[0] <= 'd' && str_eq(rest + 1, "-1e82-4818-a1c3-63d806ec15bb}");
}

static char *azure_lun_of(const Disk *disk) {
    auto_strlist StrList fields = { 0 };

    if (is_azure_data_controller(disk->vmbus))
        return str_printf("%" PRIu64, disk->lun);
    if (!str_eq(disk->model, MODEL_AZURE_NVME))
        return NULL;

    strlist_split(&fields, disk->namespace_note ?: "", ",");
    FOR_EACH (field, &fields)
        if (str_after(*field, "type=") && !str_eq(*field, "type=data"))
            return NULL;
    FOR_EACH (field, &fields)
        if (str_after(*field, "lun="))
            return azure_lun(str_after(*field, "lun="));
    return disk->nsid >= AZURE_FIRST_DATA_NSID ? str_printf("%" PRIu64, disk->nsid - AZURE_FIRST_DATA_NSID)
                                               : NULL;
}

static char *gce_name_of(const Disk *disk) {
    auto_json json_object *note = NULL;
    Error ignored;

    if (str_eq(disk->vendor, "Google") && str_eq(disk->model, "PersistentDisk"))
        return str_dup(disk->scsi_name ?: disk->serial);
    if (!str_eq(disk->model, MODEL_GCE_NVME) || !disk->namespace_note ||
        json_parse(disk->namespace_note, strlen(disk->namespace_note), &note, &ignored) < 0)
        return NULL;
    return any_text(json_get_string(note, "device_name"));
}

static bool is_uuid_prefix(const char *text) {
    for (size_t i = 0; text[i]; i++)
        if (!strchr(i == 8 || i == 13 || i == 18 || i == 23 ? "-" : HEX_DIGITS, text[i]))
            return false;
    return true;
}

static char *cinder_id(const char *value) {
    return strlen(value) == UUID_LENGTH && is_uuid_prefix(value) ? str_dup(value) : NULL;
}

static char *cinder_id_of(const Disk *disk) {
    return disk->serial ? cinder_id(disk->serial) : NULL;
}

/* virtio cuts the id short, and VMware shows it as a WWN. */
static bool cinder_id_is_hinted(const char *value, const Disk *disk) {
    auto_free char *as_wwn = wwn_normalise(value);

    if (disk->serial && strlen(disk->serial) == VIRTIO_SERIAL_LENGTH && str_after(value, disk->serial))
        return true;
    return str_eq(as_wwn, disk->wwn);
}

/* A prefix comes before any shorter one that it starts with. */
static const Form forms[] = {
    { "aws:vol-", "aws:vol-0123456789abcdef0", aws_volume, aws_volume_of },
    { "aws:instance-store", "aws:instance-store", nothing_more, instance_store_of },
    { "aws:", "aws:/dev/sdf", aws_slot, aws_slot_of },
    { "azure:lun", "azure:lun0", azure_lun, azure_lun_of },
    { "azure:disk:", "azure:disk:NAME", azure_disk_name, never_shown },
    { "gce:", "gce:DEVICE-NAME", any_text, gce_name_of },
    { "openstack:", "openstack:01234567-89ab-cdef-0123-456789abcdef", cinder_id, cinder_id_of,
      cinder_id_is_hinted },
    { "serial:", "serial:TEXT", any_text, serial_of },
    { "wwn:", "wwn:0x5000c50015ea71ac", wwn_normalise, wwn_of },
    { "label:", "label:TEXT", any_text, label_of },
};

static const Form *form_of(const char *device) {
    for (size_t i = 0; i < ELEMENTS(forms); i++)
        if (str_after(device, forms[i].prefix))
            return &forms[i];
    return NULL;
}

int selector_check(const char *device, Error *err) {
    auto_strlist StrList examples = { 0 };
    const Form *form = form_of(device);

    if (strlen(device) > SELECTOR_LENGTH_MAX)
        return error_permanent(err, -EINVAL, "it is longer than %d bytes", SELECTOR_LENGTH_MAX);
    if (selector_is_path(device))
        return 0;
    if (selector_is_pool(device))
        return strchr(device, '=') && !str_after(strchr(device, ':'), ":tag:=")
                   ? 0
                   : error_permanent(err, -EINVAL, "expected something like %.*s:tag:KEY=VALUE",
                                     (int) strcspn(device, ":"), device);
    if (form) {
        auto_free char *value = form->canonical(str_after(device, form->prefix));
        return value ? 0 : error_permanent(err, -EINVAL, "expected something like %s", form->example);
    }

    for (size_t i = 0; i < ELEMENTS(forms); i++)
        strlist_add(&examples, forms[i].example);
    auto_free char *all = strlist_join(&examples, ", ");
    return error_permanent(err, -EINVAL,
                           "expected an absolute path or one of %s; `muster disks` lists what fits", all);
}

char *selector_canonical(const char *device) {
    const Form *form = form_of(device);
    auto_free char *value = form ? form->canonical(str_after(device, form->prefix)) : NULL;

    return value ? str_printf("%s%s", form->prefix, value) : str_dup(device);
}

bool selector_matches(const char *device, const Disk *disk) {
    const Form *form = form_of(device);
    auto_free char *wanted = form ? form->canonical(str_after(device, form->prefix)) : NULL;
    auto_free char *own = wanted ? form->of_disk(disk) : NULL;

    return wanted && (str_eq(wanted, own) || (form->also_matches && form->also_matches(wanted, disk)));
}

void selectors_of_disk(const Disk *disk, StrList *out) {
    for (size_t i = 0; i < ELEMENTS(forms); i++) {
        auto_free char *value = forms[i].of_disk(disk);
        if (value)
            strlist_addf(out, "%s%s", forms[i].prefix, value);
    }
}
