/* A report that outlives the VM, which the cloud will terminate once it hears of a failure. */
#pragma once

#include "steps/step.h"

/* Puts the reason and the engine's last lines on the console, and sends a report to ReportTo=. Takes at most
 * 35 seconds, whatever hangs. What goes wrong is only logged: the failure must still be signalled. */
void failure_report_send(Step *step, const char *node_id, const char *reason);

/* When that last began in this boot, or 0. FailureDelay= counts from there. */
Usec failure_report_time(const Paths *paths);

/* Appends the secrets that this process can know of, for redact(). */
void failure_report_secrets(const Config *config, StrList *out);

/* Appends the last lines of the configured engine's log, oldest first and not yet redacted. */
void failure_report_engine_log(const Config *config, const Paths *paths, StrList *lines);
