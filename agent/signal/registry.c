#include "signal/signal.h"

#include "signal/types.h"

static const SignalOps *const types[] = {
    &signal_cloudformation, &signal_lifecycle_hook, &signal_webhook, &signal_wait_condition,
    &signal_command,        &signal_azure,          &signal_gce,     &signal_heat,
};

static void add_keys(StrList *keys, const SignalOps *ops) {
    strlist_split(keys, ops->required_keys ?: "", " ");
    strlist_split(keys, ops->optional_keys ?: "", " ");
}

static int find_type(const SignalConfig *signal, const SignalOps **ret, Error *err) {
    auto_strlist StrList names = { 0 };

    for (size_t i = 0; i < ELEMENTS(types); i++) {
        if (str_eq(signal->type, types[i]->type)) {
            *ret = types[i];
            return 0;
        }
        strlist_add(&names, types[i]->type);
    }
    (void) section_error_choice(signal->source, "Type", signal->type, &names, err);
    return -EINVAL;
}

int sender_open(const SignalConfig *signal, const Config *config, const Node *node, Sender *ret, Error *err) {
    auto_strlist StrList required = { 0 };
    const SignalOps *ops = NULL;

    int r = find_type(signal, &ops, err);
    if (r < 0)
        return r;

    strlist_split(&required, ops->required_keys ?: "", " ");
    FOR_EACH (key, &required)
        if (!section_has(signal->source, *key))
            return section_error(signal->source, "Type", err, "Type=%s needs %s=", ops->type, *key);

    *ret = (Sender){ .ops = ops, .signal = signal, .config = config, .node = node };
    return 0;
}

void sender_close(Sender *sender) {
    if (sender->state)
        sender->ops->free_state(sender->state);
    *sender = (Sender){ 0 };
}

static int refuse_stray_keys(const SignalConfig *signal, const SignalOps *ops, Error *err) {
    auto_strlist StrList fitting = { 0 };

    add_keys(&fitting, ops);
    for (size_t i = 0; i < ELEMENTS(types); i++) {
        auto_strlist StrList keys = { 0 };
        add_keys(&keys, types[i]);
        FOR_EACH (key, &keys)
            if (section_has(signal->source, *key) && !strlist_has(&fitting, *key))
                return section_error(signal->source, *key, err, "%s= belongs to Type=%s, not to Type=%s",
                                     *key, types[i]->type, ops->type);
    }
    return 0;
}

static int check_platform(const SignalConfig *signal, const SignalOps *ops, const char *platform,
                          Error *err) {
    if (!ops->platform || str_eq(platform, "auto") || str_eq(platform, ops->platform))
        return 0;
    return section_error(signal->source, "Type", err, "Type=%s needs %s, but Platform= is %s", ops->type,
                         ops->platform_title, platform);
}

int signal_check_config(const Config *config, Error *err) {
    FOR_EACH (signal, &config->signals) {
        CLEANUP(sender_close) Sender sender = { 0 };

        int r = sender_open(signal, config, NULL, &sender, err);
        if (r >= 0 && sender.ops->check)
            r = sender.ops->check(signal, config, err);
        if (r >= 0)
            r = check_platform(signal, sender.ops, config->node.platform, err);
        if (r >= 0)
            r = refuse_stray_keys(signal, sender.ops, err);
        if (r < 0)
            return r;
    }
    return 0;
}

char *signal_label(const SignalConfig *signal) {
    return str_printf("%s%s%s", signal->type, signal->name[0] ? " " : "", signal->name);
}
