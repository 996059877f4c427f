#include <stdio.h>

#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "steps/cluster/reconfigure.h"
#include "steps/run/runtime.h"
#include "steps/steps.h"

/* Until then an empty configuration does not mean that there is nothing to do. */
static bool awaits_user_data(const Context *context) {
    return record_state(context->paths.runtime, "config") != STEP_DONE;
}

static void print_stack(json_object *row) {
    json_object *stack = json_get_array(row, "stack");

    if (stack)
        printf("\nVolume %s, from the bottom up:\n", json_get_string(row, "name"));
    JSON_FOR_EACH (item, stack)
        printf("  %-10s  %-6s  %s\n", json_get_string(item, "kind"), json_get_string(item, "action") ?: "-",
               json_get_string(item, "name"));
}

int plan_verb(const Options *options) {
    auto_context Context context = { 0 };
    auto_json json_object *plan = json_new_object();
    json_object *rows = json_set(plan, "steps", json_new_array());
    Error err = { 0 };

    if (context_load_config(&context, options->config, &err) < 0)
        return print_config_failure(&err);

    if (!options->config && awaits_user_data(&context))
        plan_add(rows, "config", "user-data", "wait", "it has not been read yet, and may add to this plan");

    /* Only attaching needs an identity; the rest can be planned with the metadata service out of reach. */
    const Config *config = context.config;
    bool attaches = false;
    FOR_EACH (volume, &config->volumes)
        attaches = attaches || volume->attach;
    if (attaches)
        (void) context_identify(&context, &err);
    volumes_plan(config, &context.node, &context.paths, rows);
    if (config->cluster.type || config->signals.count > 0) {
        if (context_identify(&context, &err) < 0)
            plan_add(rows, "config", "identity", err.permanent ? "refuse" : "wait", err.text);
        else {
            cluster_plan(config, &context.node, &context.paths, rows);
            if (config->cluster.type && !supervisor_has_ended(&context.paths) &&
                reconfigure_is_due(&context.paths, options->config, &err))
                plan_add(rows, "engine", config->cluster.type, "keep", err.text);
            signal_plan(config, &context.node, &context.paths, rows);
        }
    }

    if (options->json)
        print_json(plan);
    else if (json_count(rows) > 0)
        print_table(rows, "step name action reason");
    else
        (void) puts("Nothing to do: no volume, cluster or signal is configured.");

    bool refuses = false;
    JSON_FOR_EACH (row, rows) {
        refuses = refuses || str_eq(json_get_string(row, "action"), "refuse");
        if (!options->json)
            print_stack(row);
    }
    return options->strict && refuses ? EXIT_FAILURE : EXIT_SUCCESS;
}
