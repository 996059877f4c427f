#include "cloud/hetzner/volumes.h"

#include "base/memory.h"
#include "cloud/hetzner/api.h"
#include "cloud/hetzner/metadata.h"

#define DEVICE_PREFIX "hetzner:"
#define POOL_PREFIX "hetzner:tag:"

static char *volume_id(const char *value) {
    return hetzner_is_id(value) ? str_dup(value) : NULL;
}

/* From the same three names as udev's link, scsi-0HC_Volume_ID. */
static char *volume_id_of(const Disk *disk) {
    return str_eq(disk->vendor, "HC") && str_eq(disk->model, "Volume")
               ? volume_id(disk->scsi_name) ?: volume_id(disk->serial)
               : NULL;
}

const DiskSelector hetzner_disk_selectors[] = {
    POOL_SELECTOR("hetzner"),
    { DEVICE_PREFIX, "hetzner:12345678", volume_id, volume_id_of, .to_attach = "hetzner:ID" },
    { 0 },
};

typedef struct HetznerVolumes {
    DiskService service;
    Hetzner *api;
    HetznerId action; /* an attachment whose end has not been seen, or "" */
} HetznerVolumes;

static bool takes(const char *device) {
    const char *label = str_after(device, POOL_PREFIX);

    return label ? hetzner_is_label(label) : hetzner_is_id(str_after(device, DEVICE_PREFIX));
}

static DiskService *open_volumes(const Config *config, UNUSED const Node *node) {
    HetznerVolumes *self = NEW(HetznerVolumes);

    *self = (HetznerVolumes){ { &attach_hetzner }, hetzner_new(config) };
    return &self->service;
}

static void close_volumes(DiskService *service) {
    hetzner_free(((HetznerVolumes *) service)->api);
    free(service);
}

static const char *location_of(json_object *record) {
    return json_get_string(json_get_object(record, "location"), "name");
}

static CloudDisk read_volume(const Hetzner *api, json_object *volume) {
    CloudDisk disk = { .selected = true, .in_zone = str_eq(location_of(volume), location_of(api->own)) };

    STR_FORMAT(disk.device, DEVICE_PREFIX "%s", hetzner_id_at(volume, "id").text);
    STR_COPY(disk.zone, location_of(volume));
    STR_COPY(disk.attached_to, hetzner_id_at(volume, "server").text);
    disk.here = str_eq(disk.attached_to, api->own_id);
    disk.state = disk.attached_to[0]                                      ? CLOUD_DISK_ATTACHED
                 : str_eq(json_get_string(volume, "status"), "available") ? CLOUD_DISK_FREE
                                                                          : CLOUD_DISK_UNUSABLE;
    return disk;
}

static void add_own(const Hetzner *api, json_object *id, CloudDisks *out) {
    CloudDisk own = { .state = CLOUD_DISK_ATTACHED, .in_zone = true, .here = true };

    STR_FORMAT(own.device, DEVICE_PREFIX "%s", hetzner_id(id).text);
    STR_COPY(own.attached_to, api->own_id);
    FOR_EACH (disk, out)
        if (str_eq(disk->device, own.device))
            return;
    *APPEND(out) = own;
}

/* A volume need not show an attachment that is under way, so nothing is listed until that has ended. */
static int follow_action(HetznerVolumes *self, Error *err) {
    auto_json json_object *action = NULL;

    int r = hetzner_get(self->api, "action", self->action.text, &action, err);
    if (r < 0)
        return r;
    if (action && !STR_IN(json_get_string(action, "status"), "success", "error"))
        return error_set(err, -EAGAIN, "Hetzner is still attaching the volume");

    json_object *failure = json_get_object(action, "error");
    self->action = (HetznerId){ "" };
    return failure
               ? error_set(err, -EAGAIN, "Hetzner could not attach the volume: %.80s: %.400s",
                           json_get_string(failure, "code") ?: "", json_get_string(failure, "message") ?: "")
               : 0;
}

static int list(DiskService *service, const char *device, CloudDisks *out, Error *err) {
    HetznerVolumes *self = (HetznerVolumes *) service;
    const char *label = str_after(device, POOL_PREFIX);
    auto_json json_object *selected = json_new_array();
    json_object *named = NULL;

    int r = hetzner_begin(self->api, err);
    if (r >= 0 && self->action.text[0])
        r = follow_action(self, err);
    if (r >= 0)
        r = label ? hetzner_list(self->api, "volume", label, selected, err)
                  : hetzner_get(self->api, "volume", str_after(device, DEVICE_PREFIX), &named, err);
    if (r < 0)
        return r;

    if (named)
        json_append(selected, named);
    JSON_FOR_EACH (volume, selected)
        *APPEND(out) = read_volume(self->api, volume);
    JSON_FOR_EACH (id, json_get_array(self->api->own, "volumes"))
        add_own(self->api, id, out);
    return 0;
}

static int attach(DiskService *service, const CloudDisk *disk, Error *err) {
    HetznerVolumes *self = (HetznerVolumes *) service;
    auto_free char *path = str_printf("volumes/%s/actions/attach", str_after(disk->device, DEVICE_PREFIX));
    auto_json json_object *body = json_new_object();
    auto_rest_reply RestReply reply = { 0 };

    json_set_u64(body, "server", json_get_u64(self->api->own, "id"));
    json_set_bool(body, "automount", false);

    /* These say that the listing was out of date, or that the server or the volume is busy. */
    int r = hetzner_call(self->api, "POST", path, body, &reply, err);
    if (STR_IN(reply.code, "volume_already_attached", "locked", "conflict", "not_found"))
        return error_set(err, -EBUSY, "%s", err->text);
    if (r < 0)
        return r;
    self->action = hetzner_id_at(json_get_object(reply.json, "action"), "id");
    return 0;
}

/* The API's detach names no server, so it could take the volume from a later holder. */
static int detach(UNUSED DiskService *service, const CloudDisk *disk, Error *err) {
    return error_set(err, -EBUSY, "Hetzner frees %s by itself when the server %s is deleted", disk->device,
                     disk->attached_to);
}

const AttachOps attach_hetzner = {
    .takes = takes,
    .open = open_volumes,
    .close = close_volumes,
    .list = list,
    .attach = attach,
    .detach = detach,
};
