#include "cloud/aws/selectors.h"

#include "cloud/pci.h"

enum {
    PCI_VENDOR_AMAZON = 0x1d0f,
    NAME_SIZE = 32,
};

char *aws_slot(const char *value) {
    const char *name = str_after(value, "/dev/") ?: value;
    const char *slot = str_after(name, "sd") ?: str_after(name, "xvd");

    return slot && str_only(slot, LOWER_CASE DIGITS) && strchr(LOWER_CASE, slot[0])
               ? str_printf("/dev/sd%s", slot)
               : NULL;
}

char *aws_slot_of(const Disk *disk) {
    if (str_eq(disk->model, MODEL_EBS) && disk->pci_vendor == PCI_VENDOR_AMAZON) {
        /* Amazon's released tool reads only the controller's name, so other text in the namespace is no name.
         */
        auto_free char *of_namespace = str_trim(str_ndup(disk->namespace_note ?: "", NAME_SIZE));
        auto_free char *of_controller = str_trim(str_ndup(disk->controller_note ?: "", NAME_SIZE));
        return aws_slot(of_namespace) ?: aws_slot(of_controller);
    }
    return !disk->partition && str_after(disk->name, "xvd") ? aws_slot(disk->name) : NULL;
}

static char *aws_volume(const char *value) {
    return str_only(value, HEX_DIGITS) && (strlen(value) == 8 || strlen(value) == 17) ? str_dup(value) : NULL;
}

char *aws_volume_of(const Disk *disk) {
    const char *id = disk->serial ? str_after(disk->serial, "vol-") ?: str_after(disk->serial, "vol") : NULL;

    return id ? aws_volume(id) : NULL;
}

static int count_instance_store(UNUSED const Config *config, size_t *ret, UNUSED Error *err) {
    *ret = pci_count("0x1d0f", "0xcd01") ?: 1;
    return 0;
}

static char *instance_store_of(const Disk *disk) {
    return str_eq(disk->model, MODEL_INSTANCE_STORE) ? str_dup("") : NULL;
}

const DiskSelector aws_disk_selectors[] = {
    { "aws:vol-", "aws:vol-0123456789abcdef0", aws_volume, aws_volume_of, .to_attach = "aws:vol-ID" },
    POOL_SELECTOR("aws"),
    { "aws:instance-store", "aws:instance-store", selector_no_value, instance_store_of,
      .count = count_instance_store },
    { "aws:", "aws:/dev/sdf", aws_slot, aws_slot_of, .nvme_model = MODEL_EBS },
    { 0 },
};
