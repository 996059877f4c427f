#include "cloud/gce/origin.h"

#include "cloud/gce/compute.h"
#include "cloud/gce/selectors.h"

/* A disk's name can pass to another disk, and its number cannot. */
static int number_of(Compute *compute, const char *source, char **ret, Error *err) {
    auto_free char *filter = str_printf("name = \"%s\"", compute_last_name(source));
    auto_json json_object *found = json_new_array();
    const ComputeSearch search = { "compute.disks.list", "disks", filter, "id,selfLink" };

    int r = str_only(compute_last_name(source), GCE_NAME) ? compute_search(compute, &search, found, err) : 0;
    JSON_FOR_EACH (disk, found) {
        const char *id = json_get_string(disk, "id") ?: "";
        if (!*ret && str_only(id, DIGITS) && str_ends_with(json_get_string(disk, "selfLink") ?: "", source))
            *ret = str_printf("gce:%.20s", id);
    }
    return r;
}

int gce_disk_id(const Config *config, const Disk *disk, char **ret, Error *err) {
    CLEANUP(compute_clear) Compute compute = compute_make(config, &(Node){ .platform = (char[]){ "gce" } });
    auto_rest_reply RestReply own = { 0 };
    auto_free char *device_name = gce_name_of(disk);

    int r = device_name ? compute_locate(&compute, err) : 0;
    if (r >= 0 && device_name)
        r = compute_get_self(&compute, "disks(source,deviceName)", &own, err);
    JSON_FOR_EACH (attachment, json_get_array(own.json, "disks")) {
        const char *source = strstr(json_get_string(attachment, "source") ?: "", "/projects/");
        if (r >= 0 && source && str_eq(json_get_string(attachment, "deviceName"), device_name))
            return number_of(&compute, source, ret, err);
    }
    return r;
}
