#include <stdio.h>

#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "steps/steps.h"

int plan_verb(const Options *options) {
    auto_context Context context = { 0 };
    auto_json json_object *plan = json_new_object();
    json_object *rows = json_set(plan, "steps", json_new_array());
    Error err = { 0 };

    if (context_load_config(&context, options->config, &err) < 0)
        return print_config_failure(&err);

    /* Volumes need no identity, and can be planned where the metadata service is out of reach. */
    const Config *config = context.config;
    volumes_plan(config, &context.node, &context.paths, rows);
    if (config->cluster.type || config->signals.count > 0) {
        if (context_identify(&context, &err) < 0)
            plan_add(rows, "config", "identity", err.permanent ? "refuse" : "wait", err.text);
        else {
            cluster_plan(config, &context.node, &context.paths, rows);
            signal_plan(config, &context.node, &context.paths, rows);
        }
    }

    if (options->json)
        print_json(plan);
    else if (json_count(rows) > 0)
        print_table(rows, "step name action reason");
    else
        (void) puts("Nothing to do: no volume, cluster or signal is configured.");
    return EXIT_SUCCESS;
}
