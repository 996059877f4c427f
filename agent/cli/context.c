#include "cli/context.h"

#include "steps/config/sources.h"
#include "steps/run/runtime.h"

int context_load_config(Context *context, const char *config_file, Error *err) {
    auto_sources Sources sources = { 0 };

    context->paths = paths_find_active();
    int r = !config_file && supervisor_is_running(&context->paths)
                ? settings_load(&context->paths, &sources, err)
                : settings_gather_offline(&context->paths, config_file, &sources, err);
    return r < 0 ? r : settings_check(&sources, &context->config, err);
}

int context_identify(Context *context, Error *err) {
    Node *node = &context->node;

    int r = node_load(context->paths.runtime, node, err);
    if (r < 0 || !node->id)
        r = settings_identify(context->config, node, err);
    return r < 0 ? r : settings_settle_id(context->config, node, err);
}

void context_clear(Context *context) {
    paths_clear(&context->paths);
    config_free(context->config);
    node_clear(&context->node);
}
