/* The steps of a boot. Each is the whole life of one process, `muster step NAME` under systemd or a child of
 * `muster run`, and returns its exit status. */
#pragma once

#include "steps/step.h"

/* Saves the node record first and the sources as soon as it has them, even when they are faulty. */
int config_step(Step *step);

/* These are called with the configuration loaded, in this order. */
int volumes_step(Step *step);
int hotplug_step(Step *step);
int cluster_step(Step *step);
int joined_step(Step *step);

/* Starts beside the config step, so it loads the configuration itself. Success needs the records of config,
 * volumes and cluster done; each is written even when its section is absent. */
int signal_step(Step *step);

/* Not a step, and without a record: the ExecStartPre= of an engine's own unit. */
int guard_engine(Step *step, const char *unit);

/* For `muster plan`: each appends to `rows` what its step would do now, and changes nothing. */
void volumes_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows);
void cluster_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows);
void signal_plan(const Config *config, const Node *node, const Paths *paths, json_object *rows);

static inline void plan_add(json_object *rows, const char *step, const char *name, const char *action,
                            const char *reason) {
    json_object *row = json_append(rows, json_new_object());
    auto_free char *visible = str_visible(reason);

    json_set_string(row, "step", step);
    json_set_string(row, "name", name);
    json_set_string(row, "action", action);
    json_set_string(row, "reason", visible);
}
