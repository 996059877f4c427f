#include "cloud/gce/disks.h"

#include "base/backoff.h"
#include "base/memory.h"
#include "cloud/gce/compute.h"

#define DEVICE_PREFIX "gce:"
#define POOL_PREFIX "gce:tag:"
#define OPERATION_PATIENCE (20 * SECOND)

typedef struct GceDisks {
    DiskService service;
    const Config *config;
    Compute compute;
    json_object *listed; /* the selected disks, at the last list() */
    char *operation;     /* an attachment whose end has not been seen */
} GceDisks;

static bool is_name(const char *name) {
    return name && str_only(name, GCE_NAME) && strlen(name) <= 63;
}

static bool gce_takes(const char *device) {
    auto_free char *filter = NULL;
    const char *label = str_after(device, POOL_PREFIX);

    return label ? compute_label_filter(label, &filter, &(Error){ 0 }) >= 0
                 : is_name(str_after(device, DEVICE_PREFIX));
}

static DiskService *gce_open(const Config *config, const Node *node) {
    GceDisks *self = NEW(GceDisks);

    *self = (GceDisks){ .service = { &attach_gce }, .config = config, .compute = compute_make(config, node) };
    return &self->service;
}

static void gce_close(DiskService *service) {
    GceDisks *self = (GceDisks *) service;

    compute_clear(&self->compute);
    json_object_put(self->listed);
    free(self->operation);
    free(self);
}

/* Links come with several host names. */
static const char *below_host(const char *link) {
    return (link ? strstr(link, "projects/") : NULL) ?: "";
}

static bool reaches_zone(json_object *disk, const char *zone) {
    JSON_FOR_EACH (replica, json_get_array(disk, "replicaZones"))
        if (str_eq(compute_last_name(json_as_string(replica)), zone))
            return true;
    return str_eq(compute_last_name(json_get_string(disk, "zone")), zone);
}

static CloudDisk read_disk(const GcePlace *place, json_object *record) {
    auto_free char *self = str_printf("/zones/%s/instances/%s", place->zone, place->name);
    const char *home = json_get_string(record, "zone") ?: json_get_string(record, "region");
    CloudDisk disk = {
        .state = str_eq(json_get_string(record, "status"), "READY") ? CLOUD_DISK_FREE : CLOUD_DISK_UNUSABLE,
        .selected = true,
        .in_zone = reaches_zone(record, place->zone),
        .shared = str_ends_with(json_get_string(record, "accessMode") ?: "", "_MANY"),
    };

    STR_FORMAT(disk.device, DEVICE_PREFIX "%s", json_get_string(record, "name"));
    STR_COPY(disk.zone, compute_last_name(home));
    JSON_FOR_EACH (user, json_get_array(record, "users")) {
        disk.state = CLOUD_DISK_ATTACHED;
        disk.here |= str_ends_with(json_as_string(user) ?: "", self);
        STR_COPY(disk.attached_to, compute_last_name(json_as_string(user)));
    }
    return disk;
}

static bool belongs_to_section(const Config *config, const char *device_name) {
    auto_strlist StrList devices = config_devices(config);

    FOR_EACH (device, &devices)
        if (str_eq(str_after(*device, DEVICE_PREFIX), device_name))
            return true;
    return false;
}

/* The guest knows a disk by its device name alone, so the two names must not be at odds. */
static int compare_with_own(const Config *config, json_object *record, json_object *attachments,
                            CloudDisk *disk, Error *err) {
    const char *name = json_get_string(record, "name"),
               *link = below_host(json_get_string(record, "selfLink"));

    JSON_FOR_EACH (attachment, attachments) {
        const char *device_name = json_get_string(attachment, "deviceName") ?: "";
        bool same_disk = str_eq(below_host(json_get_string(attachment, "source")), link);

        bool same_name = str_eq(device_name, name);
        bool spoken_for =
            json_get_bool(attachment, "boot") || (!same_name && belongs_to_section(config, device_name));
        if (same_disk ? spoken_for : same_name)
            disk->selected = false;
        else if (same_disk && !same_name)
            return error_permanent(
                err, -EEXIST, "the disk %s is on this VM under the device name %.63s; use Device=gce:%.63s",
                name, device_name, device_name);
        else if (same_disk) {
            disk->here = true;
            disk->state = CLOUD_DISK_ATTACHED;
        }
    }
    return 0;
}

static bool has_in_zone(const CloudDisks *disks, const char *device) {
    FOR_EACH (disk, disks)
        if (disk->in_zone && str_eq(disk->device, device))
            return true;
    return false;
}

static int add_selected(GceDisks *self, json_object *attachments, CloudDisks *out, Error *err) {
    JSON_FOR_EACH (record, self->listed) {
        if (!is_name(json_get_string(record, "name")) || !below_host(json_get_string(record, "selfLink"))[0])
            return error_set(err, -EBADMSG, "compute.disks.list: a disk has no name");

        CloudDisk disk = read_disk(&self->compute.place, record);
        int r = compare_with_own(self->config, record, attachments, &disk, err);
        if (r < 0)
            return r;
        if (disk.in_zone && has_in_zone(out, disk.device))
            return error_permanent(err, -ENOTUNIQ, "%s fits both a zonal and a regional disk; delete one",
                                   disk.device);
        if (disk.selected)
            *APPEND(out) = disk;
    }
    return 0;
}

static void add_own(const GcePlace *place, json_object *attachments, CloudDisks *out) {
    JSON_FOR_EACH (attachment, attachments) {
        CloudDisk disk = { .state = CLOUD_DISK_ATTACHED, .in_zone = true, .here = true };

        STR_FORMAT(disk.device, DEVICE_PREFIX "%s", json_get_string(attachment, "deviceName") ?: "");
        STR_COPY(disk.zone, place->zone);
        STR_COPY(disk.attached_to, place->name);
        if (!has_in_zone(out, disk.device))
            *APPEND(out) = disk;
    }
}

static int search_disks(GceDisks *self, const char *device, Error *err) {
    const char *label = str_after(device, POOL_PREFIX);
    auto_free char *filter = label ? NULL : str_printf("name = \"%s\"", str_after(device, DEVICE_PREFIX));

    int r = label ? compute_label_filter(label, &filter, err) : 0;
    if (r < 0)
        return r;

    const ComputeSearch search = {
        .action = "compute.disks.list",
        .kind = "disks",
        .filter = filter,
        .fields = "name,selfLink,status,zone,region,replicaZones,users,accessMode",
        .must_reach = self->compute.place.zone,
    };
    json_object_put(self->listed);
    self->listed = json_new_array();
    return compute_search(&self->compute, &search, self->listed, err);
}

static int gce_list(DiskService *service, const char *device, CloudDisks *out, Error *err) {
    GceDisks *self = (GceDisks *) service;
    auto_rest_reply RestReply own = { 0 };

    int r = compute_locate(&self->compute, err);
    if (r >= 0)
        r = search_disks(self, device, err);
    if (r >= 0)
        r = compute_get_self(&self->compute, "disks(source,deviceName,boot)", &own, err);
    if (r >= 0)
        r = add_selected(self, json_get_array(own.json, "disks"), out, err);
    if (r >= 0)
        add_own(&self->compute.place, json_get_array(own.json, "disks"), out);
    return r;
}

/* An operation that has failed says so with HTTP 200, and has attached nothing. */
static int outcome_of(json_object *operation, Error *err) {
    json_object *failure = json_get_object(operation, "error");
    json_object *cause = json_first(json_get_array(failure, "errors"));

    if (!failure)
        return 0;
    return error_set(err, -EBUSY, "compute.instances.attachDisk failed: %.80s: %.400s",
                     json_get_string(cause, "code") ?: "", json_get_string(cause, "message") ?: "");
}

static int follow_operation(GceDisks *self, Error *err) {
    auto_free char *path = str_printf("zones/%s/operations/%s", self->compute.place.zone, self->operation);
    Backoff pause = { .first = 300 * MSEC, .longest = 3 * SECOND };
    Usec deadline = clock_now() + OPERATION_PATIENCE;

    do {
        auto_rest_reply RestReply reply = { 0 };

        int r = compute_call(&self->compute, "compute.zoneOperations.get", path, NULL, &reply, err);
        if (str_eq(reply.code, "notFound")) {
            free(TAKE(self->operation));
            return error_set(err, r, "%s", err->text);
        }
        if (r < 0)
            return r == -EBUSY ? -EAGAIN : r;
        if (str_eq(json_get_string(reply.json, "status"), "DONE")) {
            free(TAKE(self->operation));
            return outcome_of(reply.json, err);
        }
    } while (backoff_sleep(&pause, deadline));
    return error_set(err, -ETIMEDOUT, "GCE is still attaching the disk");
}

static int begin_operation(GceDisks *self, const char *name, Error *err) {
    const GcePlace *place = &self->compute.place;
    auto_free char *path = str_printf("zones/%s/instances/%s/attachDisk", place->zone, place->name);
    auto_json json_object *body = json_new_object();
    auto_rest_reply RestReply reply = { 0 };

    JSON_FOR_EACH (record, self->listed)
        if (str_eq(json_get_string(record, "name"), name) && reaches_zone(record, place->zone))
            json_set_string(body, "source", below_host(json_get_string(record, "selfLink")));
    json_set_string(body, "deviceName", name);
    json_set_string(body, "mode", "READ_WRITE");
    json_set_bool(body, "autoDelete", false);

    /* These say that the listing was out of date, or that the VM is still starting. */
    int r = compute_call(&self->compute, "compute.instances.attachDisk", path, body, &reply, err);
    if (STR_IN(reply.code, "resourceInUseByAnotherResource", "resourceNotReady", "notFound"))
        return error_set(err, -EBUSY, "%s", err->text);
    if (r < 0)
        return r;

    const char *operation = json_get_string(reply.json, "name");
    if (!operation || !str_only(operation, GCE_NAME))
        return error_set(err, -EBADMSG, "compute.instances.attachDisk: the reply names no operation");
    self->operation = str_dup(operation);
    return 0;
}

/* No listing shows an attachment under way, so it is followed to its end before another begins. */
static int gce_attach(DiskService *service, const CloudDisk *disk, Error *err) {
    GceDisks *self = (GceDisks *) service;

    int r = self->operation ? 0 : begin_operation(self, str_after(disk->device, DEVICE_PREFIX), err);
    return r < 0 ? r : follow_operation(self, err);
}

/* A VM that is listed is not gone, and its name may pass to a later VM. */
static int gce_detach(UNUSED DiskService *service, const CloudDisk *disk, Error *err) {
    return error_set(err, -EBUSY, "GCE frees %s by itself when %s is deleted", disk->device,
                     disk->attached_to);
}

const AttachOps attach_gce = {
    .takes = gce_takes,
    .open = gce_open,
    .close = gce_close,
    .list = gce_list,
    .attach = gce_attach,
    .detach = gce_detach,
};
