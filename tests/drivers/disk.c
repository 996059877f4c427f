/* disk-driver CONFIGURATION: what the platform says of a disk that the request describes. */
#include "driver.h"

#include "cloud/cloud.h"
#include "node/disk.h"
#include "steps/config/sources.h"
#include "volume/disk/selector.h"

static void answer(void *context, json_object *request, json_object *reply) {
    const Config *config = context;
    const CloudOps *cloud = cloud_select(config);
    const Disk disk = {
        .name = (char *) json_get_string(request, "name"),
        .vendor = (char *) json_get_string(request, "vendor"),
        .model = (char *) json_get_string(request, "model"),
        .serial = (char *) json_get_string(request, "serial"),
        .nsid = json_get_u64(request, "nsid"),
    };
    auto_free char *id = NULL;
    const char *question = json_get_string(request, "ask");
    size_t count = 0;
    Error err = { 0 };

    int r = str_eq(question, "id")      ? cloud->disk_id(config, &disk, &id, &err)
            : str_eq(question, "count") ? selector_count(config, disk.name, &count, &err)
                                        : cloud->arrives_as_noise(config, &disk, &err);
    json_set_u64(reply, "count", count);
    json_set_string(reply, "outcome", r > 0 ? "yes" : r == 0 ? "no" : err.permanent ? "refused" : "unknown");
    json_set_string(reply, "reason", err.text);
    json_set_string(reply, "id", id);
}

int main(int argc, char **argv) {
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    Error err = { .text = "usage: disk-driver CONFIGURATION" };

    if (argc == 2 && sources_add(&sources, "argument", argv[1], strlen(argv[1]), &err) >= 0 &&
        sources_check(&sources, &config, &err) >= 0)
        return driver_serve(answer, config);
    (void) fprintf(stderr, "%s\n", err.text);
    return EXIT_FAILURE;
}
