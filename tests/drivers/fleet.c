/* fleet-driver CONFIGURATION: one open fleet. Requests are look_up, discover, notice, hold and release. */
#include "driver.h"

#include "base/memory.h"
#include "cloud/cloud.h"

static int call(Fleet *fleet, json_object *request, Vms *vms, Error *err) {
    const char *operation = json_get_string(request, "op");

    JSON_FOR_EACH (id, json_get_array(request, "ids")) {
        Vm *vm = APPEND(vms);
        STR_COPY(vm->id, json_as_string(id));
        vm->ignore_power = json_get_bool(request, "ignore_power");
    }
    if (str_eq(operation, "look_up"))
        return fleet->ops->look_up(fleet, vms, err);
    if (str_eq(operation, "discover"))
        return fleet->ops->discover(fleet, str_after(json_get_string(request, "selector") ?: "", "tag:"), vms,
                                    err);
    if (str_eq(operation, "notice"))
        return fleet_notice(fleet, err);
    return str_eq(operation, "hold") ? fleet_hold(fleet, err) : fleet_release(fleet, err);
}

static void answer(void *context, json_object *request, json_object *reply) {
    static const char *const names[] = {
        [VM_UNKNOWN] = "unknown", [VM_RUNNING] = "running", [VM_STOPPED] = "stopped",
        [VM_ENDING] = "ending",   [VM_ABSENT] = "absent",   [VM_TERMINATED] = "terminated",
    };
    json_object *states = json_set(reply, "states", json_new_object());
    json_object *addresses = json_set(reply, "addresses", json_new_object());
    auto_vms Vms vms = { 0 };
    Error err;

    int r = call(context, request, &vms, &err);
    json_set_string(reply, "outcome", r > 0 ? "yes" : r == 0 ? "ok" : err.permanent ? "refused" : "unknown");
    json_set_string(reply, "error", r >= 0 ? "" : err.text);
    FOR_EACH (vm, &vms) {
        json_set_string(states, vm->id, names[vm->state]);
        json_set_string(addresses, vm->id, vm->address);
    }
}

int main(int argc, char **argv) {
    auto_sources Sources sources = { 0 };
    auto_config Config *config = NULL;
    auto_node Node node = { 0 };
    Error err = { .text = "usage: fleet-driver CONFIGURATION" };

    int r = argc == 2 ? sources_add(&sources, "argument", argv[1], strlen(argv[1]), &err) : -EINVAL;
    if (r >= 0)
        r = config_parse(&sources, &config, &err);
    if (r < 0) {
        (void) fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }

    const CloudOps *cloud = cloud_select(config);
    node.platform = str_dup(cloud->name);
    Fleet *fleet = cloud->fleet->open(config, &node);
    r = driver_serve(answer, fleet);
    fleet->ops->close(fleet);
    return r;
}
