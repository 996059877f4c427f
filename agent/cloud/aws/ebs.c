/* EBS volumes, by id or by tag. */
#include "cloud/aws/ebs.h"

#include "base/memory.h"
#include "cloud/aws/listing.h"

#define DEVICE_PREFIX "aws:"

/* The last letters of /dev/sd*. Downwards through the range that AWS recommends, as people fill it upwards.
 */
#define SLOTS "ponmlkjihgfqrstuvwxyz"

typedef struct Ebs {
    DiskService service;
    const Config *config;
    Aws *aws;
    const char *instance;
    char *zone;
    StrList names_in_use; /* on this instance, at the last list() */
} Ebs;

typedef struct Collector {
    Ebs *ebs;
    CloudDisks *disks;
    bool selected;
} Collector;

static bool ebs_takes(const char *device) {
    return str_after(device, DEVICE_PREFIX "vol-") || str_after(device, DEVICE_PREFIX "tag:");
}

static DiskService *ebs_open(const Config *config, const Node *node) {
    Ebs *ebs = NEW(Ebs);

    *ebs = (Ebs){ .service = { &attach_ebs }, .config = config, .aws = aws_new(config, node) };
    return &ebs->service;
}

static void ebs_close(DiskService *service) {
    Ebs *ebs = (Ebs *) service;

    aws_free(ebs->aws);
    free(ebs->zone);
    strlist_clear(&ebs->names_in_use);
    free(ebs);
}

static int locate(Ebs *ebs, Error *err) {
    auto_buffer Buffer text = { 0 };

    if (ebs->zone)
        return 0;

    int r = aws_instance_id(ebs->aws, &ebs->instance, err);
    if (r >= 0)
        r = imds_get(aws_imds(ebs->aws), "meta-data/placement/availability-zone", true, &text, err);
    if (r < 0)
        return r;

    auto_free char *zone = str_trim(buffer_take(&text));
    if (!str_only(zone, LETTERS DIGITS "-"))
        return error_set(err, -EBADMSG, "metadata service: the reply is not a zone's name");
    ebs->zone = TAKE(zone);
    return 0;
}

static CloudDiskState attachment_state(const char *status) {
    if (str_eq(status, "attaching"))
        return CLOUD_DISK_ATTACHING;
    if (str_eq(status, "attached"))
        return CLOUD_DISK_ATTACHED;
    return str_eq(status, "detaching") || str_eq(status, "busy") ? CLOUD_DISK_DETACHING : CLOUD_DISK_UNUSABLE;
}

static bool names_slot(const char *name, char slot) {
    return str_ends_with(name, (char[]){ 's', 'd', slot, '\0' }) ||
           str_ends_with(name, (char[]){ 'x', 'v', 'd', slot, '\0' });
}

static bool section_names_slot(const Config *config, char slot) {
    auto_strlist StrList devices = config_devices(config);

    FOR_EACH (device, &devices)
        if (!ebs_takes(*device) && names_slot(*device, slot))
            return true;
    return false;
}

static bool belongs_to_section(const Config *config, const char *name) {
    for (const char *slot = LOWER_CASE; *slot; slot++)
        if (names_slot(name, *slot))
            return section_names_slot(config, *slot);
    return false;
}

static void read_attachments(Ebs *ebs, const Xml *volume, CloudDisk *disk) {
    for (const Xml *item = xml_find(volume, "attachmentSet/item"); item && !disk->here;
         item = xml_next(item)) {
        if (str_eq(xml_text(item, "status"), "detached"))
            continue;
        disk->state = attachment_state(xml_text(item, "status"));
        STR_COPY(disk->attached_to, xml_text(item, "instanceId"));
        disk->here = str_eq(disk->attached_to, ebs->instance);

        /* A launch template's tags land on the root volume too, and on those of other sections. */
        const char *name = xml_text(item, "device") ?: "";
        if (str_eq(name, "/dev/xvda") || str_eq(name, "/dev/sda1") ||
            (disk->here && belongs_to_section(ebs->config, name)))
            disk->selected = false;
        if (disk->here)
            strlist_add(&ebs->names_in_use, name);
    }
}

static int visit_volume(const Xml *volume, void *context, Error *err) {
    Collector *collector = context;
    const char *id = xml_text(volume, "volumeId") ?: "";
    CloudDisk disk = {
        .state = str_eq(xml_text(volume, "status"), "available") ? CLOUD_DISK_FREE : CLOUD_DISK_UNUSABLE,
        .selected = collector->selected,
        .in_zone = str_eq(xml_text(volume, "availabilityZone"), collector->ebs->zone),
        .shared = str_eq(xml_text(volume, "multiAttachEnabled"), "true"),
    };

    if (!str_only(str_after(id, "vol-") ?: "", HEX_DIGITS))
        return error_set(err, -EBADMSG, "ec2:DescribeVolumes: a volume has no id");
    STR_FORMAT(disk.device, DEVICE_PREFIX "%s", id);
    STR_COPY(disk.zone, xml_text(volume, "availabilityZone"));
    read_attachments(collector->ebs, volume, &disk);

    FOR_EACH (earlier, collector->disks)
        if (str_eq(earlier->device, disk.device)) {
            disk.selected = disk.selected || earlier->selected;
            *earlier = disk;
            return 0;
        }

    *APPEND(collector->disks) = disk;
    return 0;
}

static int describe(Collector *collector, const char *filter, const char *value, Error *err) {
    return ec2_list_volumes(collector->ebs->aws, filter, value, visit_volume, collector, err);
}

static int ebs_list(DiskService *service, const char *device, CloudDisks *out, Error *err) {
    Ebs *ebs = (Ebs *) service;
    const char *name = str_after(device, DEVICE_PREFIX);
    const char *equals = str_after(name, "tag:") ? strchr(name, '=') : NULL;
    auto_free char *filter = equals ? str_ndup(name, (size_t) (equals - name)) : str_dup("volume-id");

    strlist_clear(&ebs->names_in_use);
    int r = locate(ebs, err);
    if (r >= 0)
        r = describe(&(Collector){ ebs, out, true }, filter, equals ? equals + 1 : name, err);
    return r < 0 ? r
                 : describe(&(Collector){ ebs, out, false }, "attachment.instance-id", ebs->instance, err);
}

/* A section that waits for a disk under some name must not find ours there. */
static bool slot_is_taken(const Ebs *ebs, char slot) {
    FOR_EACH (name, &ebs->names_in_use)
        if (names_slot(*name, slot))
            return true;
    return section_names_slot(ebs->config, slot);
}

/* These say that the listing was out of date, or that the instance is still starting. */
static int judge_refusal(int result, const AwsReply *reply, Error *err) {
    if (STR_IN(reply->code, "VolumeInUse", "IncorrectState", "IncorrectInstanceState",
               "InvalidVolume.NotFound", "InvalidAttachment.NotFound"))
        return error_set(err, -EBUSY, "%s", err->text);
    return result;
}

static int ebs_attach(DiskService *service, const CloudDisk *disk, Error *err) {
    Ebs *ebs = (Ebs *) service;
    const char *id = str_after(disk->device, DEVICE_PREFIX);

    for (const char *slot = SLOTS; *slot; slot++) {
        auto_free char *name = str_printf("/dev/sd%c", *slot);
        const AwsQuery query = { "ec2:AttachVolume", id,
                                 STRLIST("VolumeId", id, "InstanceId", ebs->instance, "Device", name) };
        auto_aws_reply AwsReply reply = { 0 };

        if (slot_is_taken(ebs, *slot))
            continue;

        /* Instance store takes names too, and no listing of volumes shows those. */
        int r = aws_query(ebs->aws, &query, &reply, err);
        if (!str_eq(reply.code, "InvalidParameterValue") || !strstr(reply.message, "already in use"))
            return judge_refusal(r, &reply, err);
    }
    return error_permanent(err, -ENOSPC, "cannot attach %s: every name from /dev/sdf to /dev/sdz is in use",
                           id);
}

static int ebs_detach(DiskService *service, const CloudDisk *disk, Error *err) {
    Ebs *ebs = (Ebs *) service;
    const char *id = str_after(disk->device, DEVICE_PREFIX);
    const AwsQuery query = { "ec2:DetachVolume", id,
                             STRLIST("VolumeId", id, "InstanceId", disk->attached_to) };
    auto_aws_reply AwsReply reply = { 0 };

    return judge_refusal(aws_query(ebs->aws, &query, &reply, err), &reply, err);
}

const AttachOps attach_ebs = {
    .takes = ebs_takes,
    .open = ebs_open,
    .close = ebs_close,
    .list = ebs_list,
    .attach = ebs_attach,
    .detach = ebs_detach,
};
