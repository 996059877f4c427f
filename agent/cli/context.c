#include "cli/context.h"

#include "steps/config/sources.h"
#include "steps/run/runtime.h"
#include "steps/step.h"

int context_load_config(Context *context, const char *config_file, Error *err) {
    auto_sources Sources sources = { 0 };

    context->paths = paths_find_active();
    int r = !config_file && supervisor_is_running(&context->paths)
                ? boot_sources_load(&context->paths, &sources, err)
                : sources_gather_offline(&context->paths, config_file, &sources, err);
    if (r == -ENOENT && !config_file)
        return error_set(err, -EAGAIN, CONFIG_IS_UNREAD);
    return r < 0 ? r : sources_check(&sources, &context->config, err);
}

int context_identify(Context *context, Error *err) {
    Node *node = &context->node;

    int r = node_load(context->paths.runtime, node, err);
    if (r < 0 || !node->id)
        r = identify_by_platform(context->config, node, err);
    return r < 0 ? r : identify_by_config(context->config, node, err);
}

void context_clear(Context *context) {
    paths_clear(&context->paths);
    config_free(context->config);
    node_clear(&context->node);
}
