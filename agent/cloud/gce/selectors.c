#include "cloud/gce/selectors.h"

#include "io/json.h"

char *gce_name_of(const Disk *disk) {
    auto_json json_object *note = NULL;
    Error ignored;

    if (str_eq(disk->vendor, "Google") && str_eq(disk->model, "PersistentDisk"))
        return str_dup(disk->scsi_name ?: disk->serial);
    if (!str_eq(disk->model, MODEL_GCE_NVME) || !disk->namespace_note ||
        json_parse(disk->namespace_note, strlen(disk->namespace_note), &note, &ignored) < 0)
        return NULL;
    return selector_any_text(json_get_string(note, "device_name"));
}

const DiskSelector gce_disk_selectors[] = {
    POOL_SELECTOR("gce"),
    { "gce:", "gce:DEVICE-NAME", selector_any_text, gce_name_of, .nvme_model = MODEL_GCE_NVME,
      .to_attach = "gce:NAME in lower case" },
    { 0 },
};
