#include "cloud/azure/disks.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "cloud/azure/holdings.h"
#include "cloud/azure/operation.h"
#include "node/paths.h"

#define BY_NAME "azure:disk:"
#define BY_TAG "azure:tag:"

typedef struct AzureDisks {
    DiskService service;
    const Config *config;
    Arm *arm;
    Holdings holdings; /* at the last list() */
} AzureDisks;

static bool disks_takes(const char *device) {
    return str_after(device, BY_NAME) || str_after(device, BY_TAG);
}

/* Each volume has a process of its own, but Azure counts the calls of a VM together. */
static DiskService *disks_open(const Config *config, UNUSED const Node *node) {
    auto_paths Paths paths = paths_find(true);
    auto_free char *pause_file = path_join(paths.runtime, "azure-pause");
    AzureDisks *self = NEW(AzureDisks);

    *self =
        (AzureDisks){ .service = { &attach_azure }, .config = config, .arm = arm_new(config, pause_file) };
    return &self->service;
}

static void disks_close(DiskService *service) {
    AzureDisks *self = (AzureDisks *) service;

    arm_free(self->arm);
    holdings_clear(&self->holdings);
    free(self);
}

/* Azure ignores the case of names, and those who compare a Device= do not. */
static void name_disk(const Config *config, const AzureInstance *vm, ManagedDisk *managed) {
    auto_free char *usual = str_printf("%s/providers/" COMPUTE "disks/%s", vm->group, managed->name);

    /* One of another resource group may have the same name as one of ours. */
    STR_FORMAT(managed->disk.device, "%s%s", azure_eq(managed->id, usual) ? BY_NAME : "the disk ",
               managed->name);
    str_lower(managed->disk.device);
    FOR_EACH (volume, &config->volumes)
        if (azure_eq(volume->device, managed->disk.device))
            STR_COPY(managed->disk.device, volume->device);
}

/* Not by its vmId, which would let the caller find it gone: a listing may lack a VM that is alive. */
static void name_holder(ManagedDisk *managed) {
    const char *holder = managed->managed_by, *marker = strcasestr(holder, "/virtualMachineScaleSets/");

    STR_FORMAT(managed->disk.attached_to, "VM %s", marker ? strchr(marker + 1, '/') + 1 : basename(holder));
}

/* Those that sections name, with a bit for each. */
static uint64_t named_luns(const Config *config) {
    uint64_t named = 0, lun = 0;
    auto_strlist StrList devices = config_devices(config);

    FOR_EACH (device, &devices)
        if (str_to_u64(str_after(*device, "azure:lun") ?: "", &lun) && lun < AZURE_LUNS)
            named |= UINT64_C(1) << lun;
    return named;
}

static int disks_list(DiskService *service, const char *device, CloudDisks *out, Error *err) {
    AzureDisks *self = (AzureDisks *) service;
    const AzureInstance *vm = NULL;

    int r =
        holdings_read(self->arm, str_after(device, BY_NAME), str_after(device, BY_TAG), &self->holdings, err);
    if (r >= 0)
        r = azure_instance(arm_imds(self->arm), &vm, err);
    if (r < 0)
        return r;

    FOR_EACH (managed, &self->holdings) {
        CloudDisk *disk = &managed->disk;
        name_disk(self->config, vm, managed);
        if (disk->here && managed->in_model && (named_luns(self->config) >> managed->lun & 1))
            disk->selected = false;
        if (disk->here)
            STR_COPY(disk->attached_to, vm->vm_id);
        else if (disk->state == CLOUD_DISK_ATTACHED)
            name_holder(managed);
        *APPEND(out) = *disk;
    }
    return 0;
}

static const ManagedDisk *find(const AzureDisks *self, const CloudDisk *disk) {
    FOR_EACH (managed, &self->holdings)
        if (str_eq(managed->disk.device, disk->device))
            return managed;
    return NULL;
}

/* This call changes only the disks that it names. Rewriting the VM's model could drop another writer's. */
static int change_disks(AzureDisks *self, const char *vm, const char *list, json_object *entry, Error *err) {
    auto_free char *action = arm_vm_action(vm, "attachDetachDataDisks/action");
    auto_free char *path = path_join(vm, "attachDetachDataDisks");
    auto_json json_object *body = json_new_object();

    json_append(json_set(body, list, json_new_array()), entry);
    return arm_operate(self->arm, &(ArmCall){ action, path, COMPUTE_VERSION }, body, err);
}

static json_object *entry_for(const ManagedDisk *managed) {
    json_object *entry = json_new_object();

    json_set_string(entry, "diskId", managed->id);
    return entry;
}

/* Azure attaches nothing to a VM until its failed detach has been repeated. */
static int clear_the_way(AzureDisks *self, const char *vm, const ManagedDisk *wanted, Error *err) {
    int cleared = 0;

    FOR_EACH (managed, &self->holdings) {
        if (!managed->blocks_vm && !(managed == wanted && managed->half_attached))
            continue;
        log_warning("detaching %s, whose last %s failed", managed->name,
                    managed->half_attached ? "attach" : "detach");
        int r = change_disks(self, vm, "dataDisksToDetach", entry_for(managed), err);
        if (r < 0)
            return r;
        cleared++;
    }
    return cleared;
}

/* A section that waits for a disk at some LUN must not find ours there. */
static uint64_t first_free_lun(const AzureDisks *self) {
    uint64_t taken = self->holdings.luns_taken | named_luns(self->config), lun = 0;

    while (lun < AZURE_LUNS && (taken >> lun & 1))
        lun++;
    return lun;
}

static int disks_attach(DiskService *service, const CloudDisk *disk, Error *err) {
    AzureDisks *self = (AzureDisks *) service;
    const ManagedDisk *managed = find(self, disk);
    const char *vm = arm_imds(self->arm)->instance.id;
    uint64_t lun = first_free_lun(self);

    if (!managed)
        return error_set(err, -EBUSY, "%s is not listed", disk->device);
    if (self->holdings.busy)
        return error_set(err, -EBUSY, "waiting for Azure's operation on this VM to end before attaching %s",
                         disk->device);

    int r = clear_the_way(self, vm, managed, err);
    if (r != 0)
        return r < 0 ? r
                     : error_set(err, -EBUSY, "a failed operation is cleared up; attaching %s next",
                                 disk->device);
    if (lun == AZURE_LUNS)
        return error_permanent(err, -ENOSPC, "cannot attach %s: every LUN is in use", disk->device);

    /* Azure refuses a LUN that has been taken since the listing, and the next turn then chooses again. */
    json_object *entry = entry_for(managed);
    json_set_u64(entry, "lun", lun);
    json_set_string(entry, "caching", "None");
    json_set_string(entry, "deleteOption", "Detach");
    log_info("asking Azure to attach %s at LUN %" PRIu64, managed->name, lun);
    return change_disks(self, vm, "dataDisksToAttach", entry, err);
}

/* Azure refuses to detach from a VM that it is deleting, and any other may be alive. */
static int disks_detach(UNUSED DiskService *service, const CloudDisk *disk, Error *err) {
    return error_set(err, -EBUSY, "Azure frees %s by itself when %s is deleted", disk->device,
                     disk->attached_to);
}

const AttachOps attach_azure = {
    .takes = disks_takes,
    .open = disks_open,
    .close = disks_close,
    .list = disks_list,
    .attach = disks_attach,
    .detach = disks_detach,
};
