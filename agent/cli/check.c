#include <stdio.h>

#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "volume/volume.h"

int check_verb(const Options *options) {
    auto_context Context context = { 0 };
    Error err = { 0 };

    if (options->argument && options->config)
        return print_refusal(EX_USAGE, "name one file, with or without --config");
    if (context_load_config(&context, options->argument ?: options->config, &err) < 0)
        return print_config_failure(&err);

    /* A file that is named may be meant for another machine, so there this is only a warning. */
    FOR_EACH (volume, &context.config->volumes)
        if (volume_check_programs(volume, &err) < 0) {
            int status = print_config_failure(&err);
            if (!options->argument && !options->config)
                return status;
        }

    auto_free char *merged = config_print(context.config, false);
    if (options->print)
        (void) fputs(merged, stdout);
    else if (config_is_empty(context.config))
        (void) puts("The configuration is valid, but has no volume, cluster or signal.");
    else
        (void) puts("The configuration is valid.");
    return EXIT_SUCCESS;
}
