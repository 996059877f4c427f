#include "base/log.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/strings.h"

static const char *current_step;

void log_set_step(const char *step) {
    current_step = step;
}

/* The variable is inherited, so it counts only if it names our own standard error. */
static bool stderr_is_journal(void) {
    struct stat st;
    char identity[48];

    if (fstat(STDERR_FILENO, &st) < 0)
        return false;
    STR_FORMAT(identity, "%ju:%ju", (uintmax_t) st.st_dev, (uintmax_t) st.st_ino);
    return str_eq(getenv("JOURNAL_STREAM"), identity);
}

static bool send_to_journal(int priority, const char *event, const char *message) {
    auto_strlist StrList fields = { 0 };
    struct iovec vector[5];

    strlist_addf(&fields, "MESSAGE=%s", message);
    strlist_addf(&fields, "PRIORITY=%d", priority);
    strlist_add(&fields, "SYSLOG_IDENTIFIER=muster");
    if (current_step)
        strlist_addf(&fields, "MUSTER_STEP=%s", current_step);
    if (event)
        strlist_addf(&fields, "MESSAGE_ID=%s", event);
    for (size_t i = 0; i < fields.count; i++)
        vector[i] = (struct iovec){ fields.items[i], strlen(fields.items[i]) };
    return sd_journal_sendv(vector, (int) fields.count) >= 0;
}

void log_event(int priority, const char *event, const char *format, ...) {
    va_list args;

    if (priority == LOG_DEBUG && !str_eq(getenv("MUSTER_DEBUG"), "1"))
        return;

    va_start(args, format);
    auto_free char *raw = str_vprintf(format, args);
    va_end(args);

    auto_free char *message = str_visible(raw);
    if (stderr_is_journal() && send_to_journal(priority, event, message))
        return;
    (void) fprintf(stderr, "%s: %s%s\n", current_step ?: "muster", priority == LOG_WARNING ? "warning: " : "",
                   message);
}
