#include "cli/confirm.h"

#include <stdio.h>
#include <strings.h>

#include "base/log.h"
#include "base/strings.h"

static bool answered_yes(void) {
    char line[16];

    (void) fputs("Continue? [y/N] ", stderr);
    if (!fgets(line, sizeof(line), stdin))
        return false;

    const char *answer = str_trim(line);
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

bool confirm(const Options *options, const char *format, ...) {
    va_list args;

    if (options->yes)
        return true;

    va_start(args, format);
    auto_free char *text = str_vprintf(format, args);
    va_end(args);

    (void) fflush(stdout);
    (void) fprintf(stderr, "%s\n", text);
    if (!isatty(STDIN_FILENO)) {
        log_error("nothing was changed: there is no terminal to ask on; add --yes to go ahead");
        return false;
    }
    if (answered_yes())
        return true;
    log_error("nothing was changed");
    return false;
}
