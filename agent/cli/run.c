#include "cli/verbs.h"
#include "steps/run/supervisor.h"

int run_verb(const Options *options) {
    auto_paths Paths paths = paths_find(true);

    return supervisor_run(&paths, options->config);
}
