#include "steps/steps.h"
#include "steps/volumes/attaching.h"
#include "volume/attach/choice.h"
#include "volume/decide.h"
#include "volume/fs/format.h"
#include "volume/layout.h"
#include "volume/observe.h"

/* `action` is NULL for what cannot be told until the layers below it are up. */
static void add_item(json_object *stack, const char *kind, const char *name, const char *action) {
    json_object *item = json_append(stack, json_new_object());
    auto_free char *visible = str_visible(name);

    json_set_string(item, "kind", kind);
    json_set_string(item, "name", visible);
    json_set_string(item, "action", action);
}

/* What follows for the next item up, once this one is done. */
static const char *implied_by(const char *action) {
    return str_eq(action, "format") ? action : NULL;
}

static void describe_stack(const Observation *seen, const char *next_action, json_object *stack) {
    const VolumeConfig *volume = seen->site->volume;
    auto_mount_points MountPoints points = mount_points_of(volume);
    auto_free char *raid = str_printf("RAID %s%s%s", volume->raid ?: "", seen->array ? " as " : "",
                                      seen->array ? seen->array->node : "");
    auto_free char *luks = str_printf("LUKS with %s%s%s", volume->encrypt ?: "", seen->opened ? " as " : "",
                                      seen->opened ? seen->opened->node : "");
    const char *action = next_action;

    FOR_EACH (disk, &seen->base)
        add_item(stack, "disk", (*disk)->node, "none");
    if (seen->raid.missing[0] || (!volume->raid && seen->base.count == 0)) {
        add_item(stack, "disk", volume->raid ? seen->raid.missing : volume->device, "wait");
        action = str_eq(action, "wait") ? NULL : action;
    }
    if (volume->raid) {
        add_item(stack, "raid", raid, seen->array ? "none" : action);
        action = seen->array ? action : implied_by(action);
    }
    if (volume->encrypt) {
        add_item(stack, "luks", luks, seen->opened ? "none" : action);
        action = seen->opened ? action : implied_by(action);
    }
    add_item(stack, volume->where ? "filesystem" : "swap", volume->type,
             seen->facts.where == POINT_MOUNTED && !str_eq(action, "grow") ? "none" : action);

    bool goes_on = str_eq(action, "format") || str_eq(action, "mount");
    FOR_EACH (point, &points) {
        auto_free char *name = point == points.items ? str_dup(point->path)
                                                     : str_printf("%s at %s", point->root + 1, point->path);
        bool mounted = seen->facts.where == POINT_MOUNTED && mount_at(&seen->mounts, point->path);
        add_item(stack, point == points.items ? "mount" : "bind", name,
                 mounted   ? "none"
                 : goes_on ? "mount"
                           : NULL);
    }
}

void volumes_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows) {
    auto_resolved Resolved resolved = choices_resolve(config, node, paths);

    for (size_t i = 0; i < config->volumes.count; i++) {
        const VolumeConfig *volume = &resolved.config.volumes.items[i];
        auto_observation Observation seen = { .site = &(VolumeSite){ &resolved.config, volume,
                                                                     .state = paths->state } };
        TopDirectory top;
        Error err;

        VolumeDecision decision = volume_observe(&seen, &err) < 0
                                      ? volume_decision(VOLUME_WAIT, "%s", err.text)
                                      : volume_decide(volume, &seen.facts);
        if (str_eq(volume_action_name(decision.action), "format") &&
            top_directory_resolve(volume->owner, volume->mode, &top, &err) < 0)
            decision = volume_decision(VOLUME_REFUSE, "%s", err.text);

        if (volume->attach && seen.facts.match.count == 0 && decision.action == VOLUME_WAIT)
            attaching_plan(config, &config->volumes.items[i], node, paths, rows);
        else
            plan_add(rows, "volumes", volume->name, volume_action_name(decision.action), decision.reason);

        json_object *row = json_object_array_get_idx(rows, json_count(rows) - 1);
        describe_stack(&seen, json_get_string(row, "action"), json_set(row, "stack", json_new_array()));
    }
}
