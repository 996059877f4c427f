#include "cloud/gce/selectors.h"

#include "cloud/gce/metadata.h"
#include "io/json.h"

/* On SCSI the serial number names the attachment, and the NVMe controller has one for all disks. */
DiskNames gce_disk_names(const Disk *disk) {
    return str_eq(disk->vendor, "Google") || str_after(disk->model ?: "", "nvme_card") ? SERIAL_IS_SHARED
                                                                                       : NAMES_ARE_OWN;
}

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

static char *local_ssd_of(const Disk *disk) {
    const char *controller = str_after(disk->model ?: "", "nvme_card");
    bool on_nvme = controller && (!controller[0] || str_only(controller, DIGITS));

    return on_nvme || (str_eq(disk->vendor, "Google") && str_eq(disk->model, "EphemeralDisk")) ? str_dup("")
                                                                                               : NULL;
}

static int count_local_ssds(const Config *config, size_t *ret, Error *err) {
    auto_buffer Buffer text = { 0 };
    auto_json json_object *disks = NULL;

    int r = config ? gce_metadata_get(config->endpoints.metadata, "instance/disks/?recursive=true", false,
                                      &text, err)
                   : error_set(err, -ENXIO, "the platform is not GCE");
    if (r >= 0)
        r = json_parse_buffer(&text, &disks, err);
    if (r >= 0 && !json_object_is_type(disks, json_type_array))
        return error_set(err, -EBADMSG, "the metadata server sent no list of disks");
    *ret = 0;
    JSON_FOR_EACH (disk, disks)
        *ret += str_eq(json_get_string(disk, "type"), "LOCAL-SSD");
    *ret = *ret ?: 1;
    return r;
}

const DiskSelector gce_disk_selectors[] = {
    POOL_SELECTOR("gce"),
    { "gce:local-ssd", "gce:local-ssd", selector_no_value, local_ssd_of, .count = count_local_ssds },
    { "gce:", "gce:DEVICE-NAME", selector_any_text, gce_name_of, .nvme_model = MODEL_GCE_NVME,
      .to_attach = "gce:NAME in lower case" },
    { 0 },
};
