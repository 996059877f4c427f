#include "cloud/azure/selectors.h"

#include <inttypes.h>

#include "cloud/pci.h"

enum {
    AZURE_LUN_MAX = 63,
    AZURE_DISK_NAME_MAX = 80,
    AZURE_FIRST_DATA_NSID = 2,
};

static char *azure_lun(const char *value) {
    uint64_t lun = 0;

    return str_to_u64(value, &lun) && lun <= AZURE_LUN_MAX ? str_printf("%" PRIu64, lun) : NULL;
}

static char *azure_disk_name(const char *value) {
    return str_only(value, LETTERS DIGITS "._-") && strlen(value) <= AZURE_DISK_NAME_MAX
               ? str_lower(str_dup(value))
               : NULL;
}

/* The OS and resource disks have the same LUNs as data disks, on other controllers. */
static bool is_azure_data_controller(const char *id) {
    const char *rest = id ? str_after(id, "{f8b3781") : NULL;

    return rest && rest[0] >= 'b' && rest[0] <= 'd' && str_eq(rest + 1, "-1e82-4818-a1c3-63d806ec15bb}");
}

char *azure_lun_of(const Disk *disk) {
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

/* The NVMe controller has one serial number for all disks. */
DiskNames azure_disk_names(const Disk *disk) {
    if (str_eq(disk->model, MODEL_AZURE_NVME))
        return SERIAL_IS_SHARED;
    return str_after(disk->vmbus ?: "", "{f8b3781") ? NAMES_ARE_LOCAL : NAMES_ARE_OWN;
}

/* The second controller of a generation 1 VM, or LUN 1 beside the OS disk of a generation 2 one. */
static char *temporary_of(const Disk *disk) {
    const char *id = disk->vmbus ?: "";

    return str_after(id, "{00000000-0001-") || (str_after(id, "{f8b3781a-1e82-") && disk->lun == 1)
               ? str_dup("")
               : NULL;
}

static size_t count_local_nvme(void) {
    return pci_count("0x1414", "0xb111");
}

/* Some sizes have both kinds, and the small, slow one would hold a stripe back. */
static char *local_of(const Disk *disk) {
    auto_free char *temporary = temporary_of(disk);

    if (str_after(disk->model ?: "", "Microsoft NVMe Direct Disk"))
        return str_dup("");
    return temporary && count_local_nvme() == 0 ? TAKE(temporary) : NULL;
}

static int count_local(UNUSED const Config *config, size_t *ret, UNUSED Error *err) {
    *ret = count_local_nvme() ?: 1;
    return 0;
}

const DiskSelector azure_disk_selectors[] = {
    { "azure:lun", "azure:lun0", azure_lun, azure_lun_of, .nvme_model = MODEL_AZURE_NVME },
    { "azure:disk:", "azure:disk:NAME", azure_disk_name, .to_attach = "azure:disk:NAME" },
    { "azure:local", "azure:local", selector_no_value, local_of, .count = count_local },
    { "azure:temporary", "azure:temporary", selector_no_value, temporary_of, .comes_with_ntfs = true },
    POOL_SELECTOR("azure"),
    { 0 },
};
