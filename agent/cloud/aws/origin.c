#include "cloud/aws/origin.h"

#include "cloud/aws/listing.h"
#include "cloud/aws/selectors.h"

enum {
    ORIGIN_TRIES = 3
};

typedef struct Origin {
    const char *slot; /* on Xen, where it is attached; else NULL */
    char volume[32], snapshot[32];
    bool unencrypted;
} Origin;

static int note_volume(const Xml *volume, void *context, UNUSED Error *err) {
    Origin *origin = context;
    auto_free char *slot = aws_slot(xml_text(volume, "attachmentSet/item/device") ?: "");

    if (origin->slot && !str_eq(origin->slot, slot))
        return 0;
    STR_COPY(origin->volume, xml_text(volume, "volumeId"));
    STR_COPY(origin->snapshot, xml_text(volume, "snapshotId"));
    origin->unencrypted = str_eq(xml_text(volume, "encrypted"), "false");
    return 0;
}

/* By `digits`, else among this instance's volumes. */
static int describe(const Config *config, const char *digits, Origin *origin, Error *err) {
    Aws *aws = aws_new(config, &(Node){ .platform = (char[]){ "aws" } });
    const char *instance = NULL;

    int r = digits ? 0 : aws_instance_id(aws, &instance, err);
    auto_free char *value = str_printf("%s%s", digits ? "vol-" : "", digits ?: instance ?: "");
    if (r >= 0)
        r = ec2_list_volumes(aws, digits ? "volume-id" : "attachment.instance-id", value, note_volume, origin,
                             err);
    aws_free(aws);
    return r;
}

/* A new EBS volume holds zeros or, if it is encrypted, noise. Instance store gets a new key at each start. */
int aws_arrives_as_noise(const Config *config, const Disk *disk, Error *err) {
    auto_free char *digits = aws_volume_of(disk);
    auto_free char *slot = config && !digits ? aws_slot_of(disk) : NULL;
    Origin origin = { .slot = slot };

    if (!digits && !slot)
        return str_eq(disk->model, MODEL_INSTANCE_STORE);

    /* Volumes need no role and no route to EC2, so only an EC2 that is there and busy is waited for. One lost
     * request must not pass for that, though. */
    int r = config ? -EAGAIN : 0;
    for (unsigned tries = 0; tries < ORIGIN_TRIES && r < 0 && r != -EACCES && r != -EBUSY; tries++)
        r = describe(config, digits, &origin, err);
    if (r == -EBUSY)
        return r;
    if (origin.snapshot[0])
        return error_permanent(err, -EEXIST, "EC2 says that %s came from %s", origin.volume, origin.snapshot);
    if (origin.unencrypted)
        return error_permanent(err, -EEXIST, "EC2 says that %s is not encrypted, so it began as zeros",
                               origin.volume);
    return 1;
}

/* Spelled as the serial number that the same volume has on Nitro. */
int aws_disk_id(const Config *config, const Disk *disk, char **ret, Error *err) {
    auto_free char *slot = aws_slot_of(disk);
    Origin origin = { .slot = slot };

    int r = slot ? describe(config, NULL, &origin, err) : 0;
    if (r >= 0 && str_after(origin.volume, "vol-"))
        *ret = str_printf("serial:vol%s", str_after(origin.volume, "vol-"));
    return r;
}
