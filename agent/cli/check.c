#include <stdio.h>

#include "cli/context.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "steps/config/sources.h"
#include "volume/volume.h"

static int by_file_and_line(const void *a, const void *b) {
    return strverscmp(*(char *const *) a, *(char *const *) b);
}

static void print_findings(const Config *config) {
    auto_strlist StrList all = { 0 };

    strlist_extend(&all, &config->mistakes);
    strlist_extend(&all, &config->warnings);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof(*all.items), by_file_and_line);
    FOR_EACH (finding, &all) {
        auto_free char *visible = str_visible(*finding);
        (void) fprintf(stderr, "%s\n", visible);
    }
}

int check_verb(const Options *options) {
    const char *file = options->argument ?: options->config;
    auto_context Context context = { 0 };
    auto_sources Sources sources = { 0 };
    Error err = { 0 };

    if (options->argument && options->config)
        return print_refusal(EX_USAGE, "name one file, with or without --config");
    if (context_load_sources(&context, file, &sources, &err) < 0)
        return print_config_failure(&err);

    Config *config = context.config = sources_review(&sources);

    /* A file that is named may be meant for another machine, so there this is only a warning. */
    FOR_EACH (volume, &config->volumes)
        if (volume_check_programs(volume, &err) < 0)
            strlist_add(file ? &config->warnings : &config->mistakes, err.text);
    print_findings(config);
    if (config->mistakes.count > 0)
        return EX_CONFIG;

    auto_free char *merged = config_print(config, false);
    if (options->print)
        (void) fputs(merged, stdout);
    else if (config_is_empty(config))
        (void) puts("The configuration is valid, but has no volume, cluster or signal.");
    else
        (void) puts("The configuration is valid.");
    return EXIT_SUCCESS;
}
