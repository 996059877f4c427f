#include "cli/context.h"

#include "steps/config/sources.h"
#include "steps/run/runtime.h"
#include "steps/step.h"

int context_load_sources(Context *context, const char *config_file, Sources *sources, Error *err) {
    context->paths = paths_find_active();
    if (config_file || !supervisor_is_running(&context->paths))
        return sources_gather_offline(&context->paths, config_file, sources, err);

    int r = boot_sources_load(&context->paths, sources, err);
    return r == -ENOENT ? error_set(err, -EAGAIN, CONFIG_IS_UNREAD) : r;
}

int context_load_config(Context *context, const char *config_file, Error *err) {
    auto_sources Sources sources = { 0 };

    int r = context_load_sources(context, config_file, &sources, err);
    return r < 0 ? r : sources_check(&sources, &context->config, err);
}

int context_check_reads(const Sources *in_use, const char *config_file, Error *err) {
    auto_free char *named = config_file ? realpath(config_file, NULL) : NULL;
    auto_sources Sources given = { 0 };

    int r = config_file ? sources_add_named_file(&given, config_file, err) : 0;
    if (r < 0 || !config_file)
        return r;
    FOR_EACH (source, in_use) {
        auto_free char *path = realpath(source->name, NULL);
        if ((path && str_eq(path, named)) ||
            str_eq(buffer_text(&source->text), buffer_text(&given.items[0].text)))
            return 0;
    }
    return error_permanent(err, -EINVAL, "the muster on this machine is not configured by %s", config_file);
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
